import type { RunState } from "../engine/state.ts";
import { isKeelsonError } from "../log/errors.ts";
import { toWire } from "../log/value-codec.ts";
import { showWire } from "../log/value-codec-show.ts";
import { hasEnded } from "../store/rows.ts";
import type { Cli } from "./cli.ts";
import { placeOf } from "./failure.ts";
import { describeMoves, describeRequest, movesFor, movesWithoutRequest } from "./next-moves.ts";
import type { Line, Tone } from "./output.ts";
import type { SegmentFlags } from "./segment-options.ts";
import { count, indented } from "./text.ts";
import { EXIT } from "./verb.ts";

export function exitCodeOf({ status, verdict, blocked }: RunState): number {
  if (blocked?.code === "capability_drift") return EXIT.refused;
  if (!hasEnded(status)) return EXIT.parked;
  if (status !== "completed") return EXIT.failed;
  return verdict === "unknown" ? EXIT.unknown : EXIT.ok;
}

export function toneOf(run: RunState): Tone | undefined {
  if (run.status === "running" || run.status === "queued") return undefined;
  return ({ [EXIT.ok]: "green", [EXIT.failed]: "red" } as Record<number, Tone>)[exitCodeOf(run)] ?? "yellow";
}

export function statusOf({ status, verdict }: RunState): string {
  return verdict ? `${status} (${verdict})` : status;
}

/** Prints where a run stands. The output of a completed run is alone on standard output, so that it can be piped. */
export function showOutcome(
  cli: Cli,
  run: RunState,
  more: object = {},
  { origins, ...chosen }: SegmentFlags & { origins?: Map<string, string> } = {},
): void {
  const asked = run.requests.map((request) => ({ request, moves: movesFor(cli, run, request, chosen) }));
  const moves = asked.length > 0 && !run.blocked ? [] : movesWithoutRequest(cli, run, chosen);
  const next = [...asked.flatMap((item) => item.moves), ...moves].map(({ command }) => command);
  const summary: Line[] = [
    { text: `Run ${run.id}: ${statusOf(run)}${spendOf(run)}`, tone: toneOf(run) },
    ...explain(cli, run).flatMap((text) => indented(text)),
    ...asked.flatMap((item) => describeRequest(item.request, item.moves, origins)),
    ...describeMoves(moves),
  ];
  if (run.status === "completed" && !cli.output.json) {
    cli.output.note(...summary);
    const { output } = run;
    if (output !== undefined) cli.output.printText(typeof output === "string" ? output : showWire(toWire(output)));
    return;
  }
  const values = {
    ...("output" in run && { output: toWire(run.output) }),
    ...("error" in run && { error: toWire(run.error) }),
  };
  cli.output.result({ ...run, ...values, ...more, next }, summary);
}

function spendOf({ tokens, costUsd }: RunState): string {
  return `${tokens > 0 ? `, ${count(tokens, "token")}` : ""}${costUsd > 0 ? `, $${costUsd.toFixed(4)}` : ""}`;
}

function explain(cli: Cli, run: RunState): string[] {
  const isAsked = run.requests.some(({ reason }) => reason === run.reason);
  const hint = run.blocked?.hint ?? (run.kind !== "flow" && isKeelsonError(run.error) ? run.error.hint : undefined);
  const hasReport = run.kind === "flow" && hasEnded(run.status);
  const evidence = hasReport && `Evidence: ${cli.commandOn("report", [run.id])}`;
  return [!isAsked && run.reason, placeOf(run.error), hint, evidence].filter((text) => typeof text === "string");
}
