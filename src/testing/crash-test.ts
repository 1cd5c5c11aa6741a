import { inspect, isDeepStrictEqual } from "node:util";
import type { Engine } from "../engine/engine.ts";
import type { OpenOptions } from "../engine/open.ts";
import type { StartOptions } from "../engine/start.ts";
import type { RunRequest, RunState } from "../engine/state.ts";
import type { Clock } from "../kernel/clock.ts";
import type { Definition } from "../kernel/definition.ts";
import { isNotApplied } from "../kernel/effect-errors.ts";
import { describeError } from "../log/errors.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { hasEnded } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import { expectDefinition } from "../workflow/context.ts";
import { Trial } from "./crash-trial.ts";

export interface CrashTestOptions<Input, Output> {
  input?: Input;
  /** Puts the world back as it was, before each run. */
  reset?(): unknown;
  /** Answers a question, an approval or a budget. Undefined leaves it open until its deadline. */
  answer?(request: RunRequest): unknown;
  /** Sent right after the start. */
  signals?: { name: string; value?: unknown }[];
  /** Looks at the world after each run, and throws if it is wrong. */
  check?(state: RunState<Output>, engine: Engine): unknown;
  /** The part of the output that every run must share. Default: all of it. */
  compare?(output: Output): unknown;
  start?: Omit<StartOptions, "id">;
  open?: Pick<OpenOptions, "definitions" | "queues" | "secrets" | "codec" | "supervise" | "concurrency">;
  /** A new, empty store whose leases go by this clock. Default: one in memory. */
  store?(clock: Pick<Clock, "now">): Promise<Store>;
}

export interface CrashProblem {
  kind: "repeated_write" | "changed_result" | "non_determinism" | "stuck" | "failed_run" | "failed_check";
  /** Such as "after the call of refund (write, at position 3)", or "no crash". */
  point: string;
  message: string;
}

export interface CrashReport<Output = unknown> {
  /** Empty when all is well. */
  problems: CrashProblem[];
  /** Every point at which a run was crashed. */
  points: string[];
  /** The crashes after which a person would have had to settle a write. A `reconcile` probe removes them. */
  doubts: { point: string; reason: string }[];
  /** How the run ends when nothing crashes. */
  baseline: RunState<Output>;
}

interface Ending<Output> {
  state: RunState<Output>;
  /** How often each write took effect, or may have. */
  writes: Map<string, number>;
}

const OPTIONS = ["input", "reset", "answer", "signals", "check", "compare", "start", "open", "store"];

/**
 * Runs a definition once undisturbed, then once for each point at which it could crash: before and after every commit
 * and every call. Its tools really run, each time. Sleeps are skipped, and a write in doubt gets the true answer.
 *
 * @example
 * const report = await crashTest(payout, { input: { order: "A-17" }, reset: () => bank.clear() });
 * assert.deepEqual(report.problems, []);
 */
export async function crashTest<Input, Output>(
  definition: Definition<Input, Output>,
  options: CrashTestOptions<NoInfer<Input>, NoInfer<Output>> = {},
): Promise<CrashReport<Output>> {
  refuseUnknownKeys("invalid_option", "The second argument of crashTest()", options, OPTIONS);
  expectDefinition(definition);
  const first = await runTrial(definition, options, 0);
  const { problems } = first;
  const report: CrashReport<Output> = { problems, points: [], doubts: [], baseline: first.ending.state };
  for (let crashAt = 1; first.isSound; crashAt++) {
    const { trial, ending, point, ...found } = await runTrial(definition, options, crashAt);
    const differences = found.isSound ? compare(first.ending, ending, options) : [];
    problems.push(...found.problems, ...differences.map((difference) => ({ ...difference, point })));
    if (trial.point === undefined) break;
    report.points.push(point);
    report.doubts.push(...trial.doubts.map((reason) => ({ point, reason })));
  }
  return report;
}

async function runTrial<Input, Output>(
  definition: Definition<Input, Output>,
  options: CrashTestOptions<Input, Output>,
  crashAt: number,
): Promise<{
  trial: Trial<Input, Output>;
  ending: Ending<Output>;
  point: string;
  problems: CrashProblem[];
  isSound: boolean;
}> {
  await options.reset?.();
  const trial = new Trial(definition, options, crashAt);
  const found: Omit<CrashProblem, "point">[] = [];
  let state!: RunState<Output>;
  await trial.run(async (last, engine) => {
    state = last;
    if (!hasEnded(last.status)) return void found.push(whyUnfinished(last));
    if (crashAt === 0 && last.status !== "completed" && !options.check) {
      const message = `The run ${last.status === "failed" ? "fails" : `is ${last.status}`} by itself: ${last.reason} If it should, say so in a check.`;
      found.push({ kind: "failed_run", message });
    }
    try {
      await options.check?.(last, engine);
    } catch (error) {
      found.push({ kind: "failed_check", message: describeError(error) });
    }
  });
  const writes = new Map<string, number>();
  for (const { label, fate } of trial.writes) {
    if (!("error" in fate && isNotApplied(fate.error))) writes.set(label, (writes.get(label) ?? 0) + 1);
  }
  const point = trial.point ?? "no crash";
  const problems = found.map((problem) => ({ ...problem, point }));
  return { trial, ending: { state, writes }, point, problems, isSound: hasEnded(state.status) };
}

function whyUnfinished({ status, reason, blocked, requests }: RunState): Omit<CrashProblem, "point"> {
  if (blocked?.code === "divergence") return { kind: "non_determinism", message: blocked.reason };
  const move = status === "blocked" ? "" : ` Pass ${requests.length > 0 ? "an answer function" : "signals"}.`;
  return { kind: "stuck", message: `The run stays ${status}: ${reason}${move}` };
}

function compare<Output>(
  expected: Ending<Output>,
  actual: Ending<Output>,
  options: Pick<CrashTestOptions<unknown, Output>, "compare">,
): Omit<CrashProblem, "point">[] {
  const problems: Omit<CrashProblem, "point">[] = [];
  for (const [label, times] of actual.writes) {
    const usual = expected.writes.get(label) ?? 0;
    if (times > usual)
      problems.push({ kind: "repeated_write", message: `${label} went out ${times} times, not ${usual}.` });
  }
  const [wanted, got] = [expected, actual].map(({ state: { status, verdict, output, error } }) => ({
    status,
    ...(verdict && { verdict }),
    ...(status === "completed" && { output: options.compare ? options.compare(output as Output) : output }),
    ...(status === "failed" && { error: describeError(error) }),
  }));
  if (isDeepStrictEqual(wanted, got)) return problems;
  const show = (value: unknown): string => inspect(value, { depth: 6, breakLength: Infinity });
  return [...problems, { kind: "changed_result", message: `The run ended as ${show(got)}, not as ${show(wanted)}.` }];
}
