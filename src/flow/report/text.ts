import type { FlowReport, StepReport } from "./model.ts";
import {
  clippedJson,
  describeAnswer,
  describeCaveats,
  describeCheck,
  describeDuration,
  describeHandler,
  describeRun,
  describeTime,
  describeTrouble,
  describeTry,
  describeVerdict,
  tallies,
  withoutCallees,
} from "./wording.ts";

const COLUMN = 12;

/** The verdict and one line for each step, with the reasons under those that did not pass. */
export function reportText(report: FlowReport): string {
  const { flowId, runId, result, verdict, outputs, remoteArchivalError } = report;
  const counts = tallies(report).map(([name, count]) => `${count} ${name}`);
  return toText([
    `${flowId}: ${result.toUpperCase()}${verdict?.degraded ? " (degraded)" : ""}`,
    describeRun(report) || undefined,
    `Run ${runId}, started ${describeTime(report.startedAtMs)}, ${describeDuration(report.durationMs)}`,
    "",
    ...report.steps.flatMap(stepLines),
    "",
    counts.join(", ") || "No steps to judge",
    outputs && Object.keys(outputs).length > 0 ? `Outputs: ${clippedJson(outputs)}` : undefined,
    remoteArchivalError && `remote archival failed: ${remoteArchivalError}`,
  ]);
}

/** All that is recorded of one step. */
export function stepText(step: StepReport): string {
  const fields: [string, (string | undefined)[]][] = [
    ["result", [[step.result, ...describeCaveats(step)].join(", "), describeVerdict(step)]],
    ["source", [step.source]],
    ["started", [`${describeTime(step.startedAtMs)}, ${describeDuration(step.durationMs)}`]],
    ["inputs", [step.inputs === null ? undefined : clippedJson(step.inputs)]],
    ["preflight", step.preflight.map((check) => `${check.result} ${describeCheck(check)}`)],
    ["tries", step.tries.map((tried) => `${describeTry(tried)}, call ${tried.callId}`)],
    ["output", [step.output === undefined ? undefined : clippedJson(step.output)]],
    ["assertions", step.assertions.map((check) => `${check.result} ${describeCheck(check)}`)],
    ["handlers", step.handlers.map(describeHandler)],
    ["questions", step.questions.flatMap((question) => [question.prompt, describeAnswer(question)])],
    ["evidence", step.evidence.map(({ asset, sha256 }) => `${asset.mediaType} sha256:${sha256}`)],
    ["missing", step.gaps.map(({ asset, reason }) => `${asset.mediaType}: ${reason}`)],
    ["archival", [step.remoteArchivalError]],
    ["hashes", [`effect ${step.effectHash}`, `judge ${step.judgeHash}`]],
  ];
  const lines = fields.flatMap(([name, values]) =>
    values.filter(Boolean).map((value, index) => `  ${(index === 0 ? name : "").padEnd(COLUMN)}${value}`),
  );
  return toText([step.path, ...lines]);
}

function stepLines(step: StepReport): string[] {
  const indent = "  ".repeat(step.depth);
  const caveats = describeCaveats(step);
  const trouble = describeTrouble(step);
  const notes = [...caveats, ...(trouble.length > 0 && step.source ? [step.source] : [])];
  const line = `${step.result.padEnd(COLUMN)}${indent}${withoutCallees(step.label)}${notes.length > 0 ? `  (${notes.join(", ")})` : ""}`;
  return [line, ...trouble.map((reason) => `${" ".repeat(COLUMN)}${indent}  ${reason}`)];
}

/** Reasons quote pages and programs, whose text must not start a line of its own or steer a terminal. */
function toText(lines: (string | undefined)[]): string {
  return lines.flatMap((line) => line?.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]+/gu, " ") ?? []).join("\n");
}
