import { Option } from "commander";
import type { Engine } from "../engine/engine.ts";
import type { Run } from "../engine/handle.ts";
import type { RunState } from "../engine/state.ts";
import type { Cli } from "./cli.ts";
import { describeMoves } from "./next-moves.ts";
import { exitCodeOf, showOutcome } from "./outcome.ts";
import { showProgress } from "./progress.ts";
import { showTime } from "./text.ts";
import { EXIT } from "./verb.ts";

export interface DriveFlags {
  wait?: boolean;
  quiet?: boolean;
  progress?: boolean;
}

export const DRIVE_OPTIONS = [
  new Option("--wait", "stay through long timers and signals, until the run ends or needs a person"),
  new Option("-q, --quiet", "show no progress"),
  new Option("--progress", "show events and streamed text even off a terminal or with --json").conflicts("quiet"),
];

/** Long enough for the back-off of a retry, and for the wait before a probe is believed. */
const PATIENCE_MS = 120_000;

/** Follows a run until it ends or parks, prints where it stands, and gives the exit code. */
export async function drive(
  cli: Cli,
  engine: Engine,
  runId: string,
  { from = 0, more, ...flags }: DriveFlags & { from?: number; more?: object } = {},
): Promise<number> {
  const run = engine.run(runId);
  const stop = cli.stopSignal();
  const isShown = flags.progress || !(flags.quiet || cli.output.json);
  const withTokens = Boolean(flags.progress || process.stderr.isTTY);
  const progress = isShown ? showProgress(cli.output, run, { from, withTokens }) : undefined;
  const onPause = ({ reason = "", wakeAtMs = 0 }: RunState): void => {
    if (isShown)
      cli.output.note({ text: `${reason} Staying until ${showTime(wakeAtMs)}; Ctrl-C is safe.`, tone: "dim" });
  };
  const state = await (flags.wait ? run.wait({ signal: stop }) : waitPatiently(run, stop, onPause))
    .catch((error) => {
      if (!stop.aborted) throw error;
    })
    .finally(() => progress?.finish())
    .catch((error) => {
      cli.output.note(`Run ${runId} keeps what it has recorded. To go on:`, ...describeMoves([resumeMove(cli, runId)]));
      throw error;
    });
  if (!state) return stopCleanly(cli, engine, runId);
  // A child's end is mail for its parent, which must not be cut off in the middle of what it does next.
  if (state.rootId !== runId)
    await engine
      .run(state.rootId)
      .wait({ until: "parked", signal: stop })
      .catch(() => {});
  showOutcome(cli, state, more);
  return exitCodeOf(state);
}

function resumeMove(cli: Cli, runId: string): { command: string } {
  return { command: cli.commandOn("resume", [runId]) };
}

async function waitPatiently(run: Run, stop: AbortSignal, onPause: (state: RunState) => void): Promise<RunState> {
  for (;;) {
    const state = await run.wait({ until: "parked", signal: stop });
    const leftMs = (state.wakeAtMs ?? Number.POSITIVE_INFINITY) - Date.now();
    if (state.status !== "waiting" || leftMs > PATIENCE_MS) return state;
    if (leftMs > 3000) onPause(state);
    // A signal or a cancel may end the run before its timer does.
    const due = AbortSignal.timeout(Math.max(1, Math.ceil(leftMs)));
    await run.wait({ signal: AbortSignal.any([stop, due]) }).catch((error) => {
      if (!due.aborted) throw error;
    });
  }
}

async function stopCleanly(cli: Cli, engine: Engine, runId: string): Promise<number> {
  cli.output.note("", "Stopping. Calls in flight get 10 seconds to finish; Ctrl-C again quits at once.");
  await engine.close();
  const reader = await cli.read();
  showOutcome(cli, await reader.run(runId).state(), { interrupted: true });
  return EXIT.interrupted;
}
