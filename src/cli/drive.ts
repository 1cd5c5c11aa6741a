import { Option } from "commander";
import type { Engine } from "../engine/engine.ts";
import type { Run } from "../engine/handle.ts";
import type { RunState } from "../engine/state.ts";
import type { Json } from "../log/json/value.ts";
import type { Cli } from "./cli.ts";
import { Interview } from "./interview.ts";
import { describeMoves } from "./next-moves.ts";
import { originsOf } from "./origins.ts";
import { exitCodeOf, showOutcome } from "./outcome.ts";
import { showProgress } from "./progress.ts";
import { actorOf, type SegmentFlags, segmentOf } from "./segment-options.ts";
import { showTime } from "./text.ts";
import { EXIT } from "./verb.ts";

export interface DriveFlags extends SegmentFlags {
  interactive?: boolean;
  actor?: string;
  wait?: boolean;
  quiet?: boolean;
  progress?: boolean;
}

export const DRIVE_OPTIONS = [
  new Option("-i, --interactive", "answer requests here, on standard input, instead of leaving the run parked"),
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
  const stop = cli.stopSignal();
  try {
    const state = await converse(cli, engine.run(runId), from, flags);
    // A child's end is mail for its parent, which must not be cut off in the middle of what it does next.
    if (state.rootId !== runId) await engine.run(state.rootId).wait({ until: "parked", signal: stop });
    stop.throwIfAborted();
    showOutcome(cli, state, more, { ...flags, origins: await originsOf(engine, state.requests) });
    return exitCodeOf(state);
  } catch (error) {
    if (stop.aborted) return stopCleanly(cli, engine, runId, flags);
    const resume = describeMoves([{ command: cli.commandOn("resume", [runId]) }]);
    cli.output.note(`Run ${runId} keeps what it has recorded. To go on:`, ...resume);
    throw error;
  }
}

/** With `--interactive`, a request is put to the person here instead of ending the command. */
async function converse(cli: Cli, run: Run, from: number, flags: DriveFlags): Promise<RunState> {
  const interview = flags.interactive ? new Interview(cli) : undefined;
  for (let shown = from; ; ) {
    const state = await follow(cli, run, shown, flags);
    const [request] = state.requests;
    if (request === undefined || interview === undefined) return state;
    const send = (value: Json): Promise<void> =>
      run.continue({ ...segmentOf(flags), answer: { request: request.id, value, actor: actorOf(flags) } });
    if (!(await interview.ask(request, send))) return run.state();
    shown = state.length;
  }
}

async function follow(cli: Cli, run: Run, from: number, flags: DriveFlags): Promise<RunState> {
  const stop = cli.stopSignal();
  const isShown = flags.progress || !(flags.quiet || cli.output.json);
  const withTokens = Boolean(flags.progress || process.stderr.isTTY);
  const progress = isShown ? showProgress(cli.output, run, { from, withTokens }) : undefined;
  const onPause = ({ reason = "", wakeAtMs = 0 }: RunState): void => {
    if (isShown)
      cli.output.note({ text: `${reason} Staying until ${showTime(wakeAtMs)}; Ctrl-C is safe.`, tone: "dim" });
  };
  return (flags.wait ? run.wait({ signal: stop }) : waitPatiently(run, stop, onPause)).finally(progress?.finish);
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

async function stopCleanly(cli: Cli, engine: Engine, runId: string, flags: DriveFlags): Promise<number> {
  cli.output.note("", "Stopping. Calls in flight get 10 seconds to finish; Ctrl-C again quits at once.");
  await engine.close();
  const reader = await cli.read();
  showOutcome(cli, await reader.run(runId).state(), { interrupted: true }, flags);
  return EXIT.interrupted;
}
