import type { Assertion } from "../ir.ts";
import { handle } from "./handlers.ts";
import { Interrupt, REASONS } from "./interrupt.ts";
import { checkAll, needsObservation } from "./judge.ts";
import { observe, type Task } from "./task.ts";
import type { Judgment } from "./verdict.ts";

/**
 * Checks that the world is as the step expects, once in each segment in which the step sets to work. It returns a
 * judgment when a person rules that the step must not go on.
 */
export async function preflight(task: Task): Promise<Judgment | undefined> {
  const { segment, span, step } = task;
  segment.log.throwIfCancelled();
  if (task.cleared) return undefined;
  const isRepeat = span.history.attempts.length > 0 && span.history.attempts.at(-1)?.span !== span;
  if (step.preflight) {
    const ruling = await probeUntilClear(task, step.preflight);
    if (ruling) return ruling;
  } else if (segment.unprobed || isRepeat) await probe(task, []);
  task.cleared = true;
  segment.unprobed = false;
  return undefined;
}

async function probeUntilClear(task: Task, assertions: Assertion[]): Promise<Judgment | undefined> {
  const { span, segment } = task;
  for (; ; await probe(task, assertions)) {
    if (!span.probe) continue;
    const isFresh = span.probe.seq > segment.log.progress.segmentSeq;
    const drifts = span.probe.outcomes.filter(({ result }) => result !== "pass");
    if (drifts.length === 0 && isFresh) return undefined;
    // An older drift counts only while its handler is at work; otherwise someone may have put the world right.
    if (drifts.length === 0 || (!isFresh && span.driftTrigger?.results !== 0)) continue;
    const handling = await handle(task, { hook: "onResumeDrift", atMs: span.probe.atMs });
    if (handling === "continue") return undefined;
    if (typeof handling === "object") return handling;
    if (handling === "again" || !isFresh) continue;
    const causes = drifts.map(({ assertId, reason }) => `${assertId}: ${reason}`).join("; ");
    throw new Interrupt("suspend", `${REASONS.driftPrefix}${span.instance}: ${causes}`);
  }
}

async function probe(task: Task, assertions: Assertion[]): Promise<void> {
  const { log, archive } = task.segment;
  const path: Task["path"] = [...task.path, { kind: "phase", phase: "preflight" }];
  const observation = needsObservation(assertions) ? await observe(task, path) : undefined;
  const results = await checkAll(assertions, task.scope, { ...archive, observation });
  log.throwIfCancelled();
  log.append(path, { type: "preflightProbed", outcomes: results.map(({ outcome }) => outcome) });
}
