import type { Segment } from "../../kernel/run-view.ts";
import { KeelsonError } from "../../log/errors.ts";
import { nearest } from "../../log/suggest.ts";
import type { FlowBundle } from "../ir.ts";
import { walkSteps } from "../ir-walk.ts";
import type { FlowLog } from "./log.ts";

export type Breakpoints = Pick<Segment, "stopAt" | "stopAfter">;

/** A misspelt breakpoint would let the run go straight through the step it was meant to guard. */
export function checkStepNames({ root, subflows }: FlowBundle, segment: Segment): void {
  const { stopAt, stopAfter, forceReexecute = [] } = segment;
  const names = [stopAt, stopAfter, ...forceReexecute].filter((name) => name !== undefined);
  if (names.length === 0) return;
  const ids = [root, ...subflows].flatMap(({ body }) => [...walkSteps(body)].map(({ stepId }) => stepId));
  for (const name of names) {
    const parts = name.replace(/@[0-9a-f]{8}|\[\d+\](?=\/)|#\d+(?=\/)|\/call→[^/]*/g, "").split("/");
    const steps = parts.length > 1 && parts[0] === root.flowId ? parts.slice(1) : parts;
    const unknown = steps.find((id) => !ids.includes(id) && !id.startsWith("hook:"));
    if (unknown === undefined) continue;
    const meant = nearest(unknown, ids);
    throw new KeelsonError("invalid_option", {
      message: `The flow ${root.flowId} has no step ${JSON.stringify(unknown)}.`,
      hint: meant ? `Did you mean ${meant}?` : "Name a step by its id, or by a path such as each[2]/order.",
    });
  }
}

/** A segment may leave the process, to wait for a child or in a crash, so its breakpoints are kept until it ends. */
export async function breakpointsOf(log: FlowLog, { stopAt, stopAfter }: Segment): Promise<Breakpoints> {
  const { run, progress } = log;
  if (stopAt !== undefined || stopAfter !== undefined) {
    run.stage({ records: [{ key: keyOf(log), value: JSON.stringify({ stopAt, stopAfter }), runId: run.id }] });
    return { stopAt, stopAfter };
  }
  if (run.length === 1 || progress.suspension !== undefined || progress.finished) return {};
  return JSON.parse((await run.services.store.record(keyOf(log)))?.value ?? "{}");
}

export function dropBreakpoints(log: FlowLog, { stopAt, stopAfter }: Breakpoints): void {
  if (stopAt !== undefined || stopAfter !== undefined) log.run.stage({ records: [{ key: keyOf(log), value: null }] });
}

function keyOf({ run }: FlowLog): string {
  return `breakpoints/${run.id}`;
}
