import type { RunRequest, RunState } from "../engine/state.ts";
import { isKeelsonError } from "../log/errors.ts";
import { isJsonObject, type Json } from "../log/json/value.ts";
import { showWire } from "../log/value-codec-show.ts";
import { hasEnded } from "../store/rows.ts";
import type { Cli } from "./cli.ts";
import { exampleAnswers } from "./example-answer.ts";
import type { Line } from "./output.ts";
import { type SegmentFlags, segmentWords } from "./segment-options.ts";
import { indented, roundUp, shorten, showTime } from "./text.ts";

const FAILED = "It failed.";

/** A command that moves a run on, and when to choose it. */
export interface Move {
  command: string;
  when?: string;
}

/** A flow's supervision and breakpoints end with its segment, so its commands repeat them. Other runs remember. */
function repeated({ kind, source }: RunState, choices: SegmentFlags): string[] {
  return kind === "flow" && source ? segmentWords(choices) : [];
}

/** `chosen` is what the command that drove the run was given. */
export function movesFor(cli: Cli, run: RunState, request: RunRequest, chosen: SegmentFlags = {}): Move[] {
  const supervise = chosen.supervise ?? (request.details?.supervise as SegmentFlags["supervise"]);
  const lasting = repeated(run, { ...chosen, supervise });
  const move = (verb: string, when: string | undefined, ...flags: string[]): Move => ({
    command: cli.commandOn(verb, [run.id], "--request", request.id, ...flags, ...lasting),
    when,
  });
  if (request.kind !== "doubt") {
    return answersTo(request).map((answer) => move("resume", undefined, "--input", JSON.stringify(answer)));
  }
  return [
    move("resolve", "if it happened (give its result in place of null)", "--output", "null"),
    move("resolve", "if it did not happen, to send it again", "--retry"),
    move("resolve", "if it failed", "--error", FAILED),
  ];
}

/** Answers to offer. A budget's is a raise by as much again. */
export function answersTo({ kind, schema, details = {} }: RunRequest): Json[] {
  if (kind === "doubt") return [{ output: null }, { retry: true }, { error: FAILED }];
  if (kind !== "budget") return exampleAnswers(schema);
  const { budget, limit = 0, observed = 0 } = details;
  const amount = roundUp(Math.max(Number(limit), Number(observed))) || 1;
  return [{ extend: { [budget === "wall_time" ? "wall_time_seconds" : String(budget)]: amount } }];
}

/** For a run that no request holds up. */
export function movesWithoutRequest(cli: Cli, run: RunState, { supervise }: SegmentFlags = {}): Move[] {
  const path = String(run.source?.path ?? "FILE");
  if (run.imported || run.status === "running") return [];
  if (run.kind === "flow" && run.status === "failed" && run.parentId === undefined) {
    const when = "after correcting the file; add --force-reexecute STEP to run an unchanged step again";
    return [{ command: cli.commandOn("resume", [run.id, path]), when }];
  }
  if (isKeelsonError(run.error, "model_failed") && run.source && run.parentId === undefined)
    return [{ command: cli.commandOn("fork", [run.id]), when: "to try that call again" }];
  if (hasEnded(run.status)) return [];
  const resume = cli.commandOn("resume", run.source ? [run.id] : [run.id, "FILE"], ...repeated(run, { supervise }));
  const signal = /^Waiting for the signal "(.*)"\.$/s.exec(run.reason ?? "")?.[1];
  const moves: Move[] =
    signal === undefined
      ? []
      : [{ command: cli.commandOn("signal", [run.id, signal]), when: "add --input JSON to send a value" }];
  if (run.blocked?.code === "divergence") {
    moves.push({ command: cli.commandOn("resume", [run.id, path], "--preview"), when: "to see what the edit changes" });
  }
  if (run.status === "waiting" && run.wakeAtMs !== undefined) {
    return [...moves, { command: resume, when: `from ${showTime(run.wakeAtMs)}, or now with --wait` }];
  }
  return signal === undefined ? [...moves, { command: resume }] : moves;
}

export function describeRequest(request: RunRequest, moves: Move[], origins?: Map<string, string>): Line[] {
  const origin = origins?.get(request.runId);
  const { id, kind, reason, details = {}, deadlineAtMs, schema } = request;
  const [first, ...rest] = indented(reason);
  const facts = [
    details.tool !== undefined &&
      `${details.tool} ${details.input === null ? "" : showWire(details.input ?? null)}`.trim(),
    details.step !== undefined && `at ${details.step}`,
    origin !== undefined && `in the child run with the input ${origin}`,
    details.callId !== undefined && `Its call.id is ${details.callId}`,
    ...[details.presents ?? []].flat().map(showWire),
    deadlineAtMs !== undefined && `Open until ${showTime(deadlineAtMs)}.`,
    kind === "question" && describeAnswer(schema),
  ];
  return [
    { text: `${id}: ${first?.trimStart()}`, tone: "yellow" },
    ...rest,
    ...facts.flatMap((fact) => (fact ? [`  ${fact}`] : [])),
    ...describeMoves(moves),
  ];
}

function describeAnswer(schema: RunRequest["schema"]): string {
  const shown = JSON.stringify(isJsonObject(schema) ? { ...schema, $schema: undefined } : (schema ?? {}));
  return shown === "{}" ? "Any JSON will do as the answer." : `The answer must fit ${shorten(shown, 400)}`;
}

/** A command has a line to itself, so that it can be copied whole. */
export function describeMoves(moves: Move[]): Line[] {
  return moves.flatMap(({ command, when }): Line[] => [
    ...(when === undefined ? [] : [{ text: `    # ${when}`, tone: "dim" as const }]),
    { text: `    ${command}`, tone: "bold" },
  ]);
}
