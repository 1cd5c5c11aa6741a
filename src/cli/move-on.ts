import { Option } from "commander";
import type { Engine } from "../engine/engine.ts";
import type { RunState } from "../engine/state.ts";
import { KeelsonError } from "../log/errors.ts";
import { hasEnded } from "../store/rows.ts";
import type { Cli } from "./cli.ts";
import { DRIVE_OPTIONS, type DriveFlags, drive } from "./drive.ts";
import { LOAD_OPTIONS, loadForRun, originOf } from "./load/files.ts";
import { exitCodeOf, showOutcome } from "./outcome.ts";
import { segmentOf } from "./segment-options.ts";
import { shorten } from "./text.ts";
import { EXIT, usageError } from "./verb.ts";

export interface MoveFlags extends DriveFlags {
  detach?: boolean;
}

export const MOVE_OPTIONS = [
  new Option("--detach", "only store it, and leave the run to a worker").conflicts(["wait", "interactive"]),
  ...DRIVE_OPTIONS,
  ...LOAD_OPTIONS,
];

export const REQUEST_OPTION = new Option("--request <id>", "which request; may be left out when only one is open");

/** The id of the request that is meant. With `kind`, only requests of that kind count. */
export function pickRequest(cli: Cli, run: RunState, given: string | undefined, kind?: "doubt"): string {
  const open = run.requests.filter((request) => kind === undefined || request.kind === kind);
  const named = run.requests.find(({ id }) => id === given);
  if (named && !open.includes(named)) {
    throw usageError(
      `Request ${given} is not a write in doubt.`,
      `Answer it with: ${cli.commandOn("resume", [run.id], "--request", named.id, "--input", "JSON")}`,
    );
  }
  const id = given ?? (open.length === 1 ? open[0]?.id : undefined);
  if (id !== undefined) return id;
  if (open.length > 1) {
    const choices = open.map((request) => `--request ${request.id}  (${shorten(request.reason, 80)})`);
    throw usageError(`Run ${run.id} has ${open.length} open requests.`, ["Name one:", ...choices].join("\n"));
  }
  throw new KeelsonError("unknown_request", {
    message: `Run ${run.id} has no ${kind ? "write in doubt" : "open request"}: it is ${run.status}.`,
    hint: `See what happened: ${cli.commandOn("history", [run.id])}`,
    details: { runId: run.id, status: run.status },
  });
}

/** Carries on a run that has just been told something, if it came from a file and no other process has it. */
export async function moveOn(
  cli: Cli,
  reader: Engine,
  before: RunState,
  flags: MoveFlags,
  more?: object,
): Promise<number> {
  const now = await reader.run(before.id).state();
  if (flags.detach || originOf(now) === undefined || now.status === "running" || hasEnded(now.status)) {
    showOutcome(cli, now, more);
    return hasEnded(now.status) ? exitCodeOf(now) : EXIT.ok;
  }
  const { definitions, settings } = await loadForRun(cli, now.id, undefined, flags);
  const engine = await cli.open({ definitions, ...settings });
  await engine.run(now.id).continue(segmentOf(flags));
  return drive(cli, engine, now.id, { ...flags, from: before.length, more });
}
