// The phrases that all forms of a report share.
import type { AssertionOutcomeRecord } from "../../log/flow/events.ts";
import type { Json } from "../../log/json/value.ts";
import type { FlowReport, QuestionReport, StepReport, TryReport } from "./model.ts";

export function describeDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

export function describeTime(atMs: number): string {
  return new Date(atMs).toJSON()?.replace(/T(.{8}).*/, " $1 UTC") ?? "an unknown time";
}

/** The counts worth reading: `if`, `foreach` and `let` are left out. */
export function tallies({ counts }: FlowReport): [result: string, count: number][] {
  return Object.entries(counts).filter(([result]) => result !== "done");
}

export function describeRun({ result, verdict, reason, steps, counts }: FlowReport): string {
  if (result === "unverified") return "Nothing was judged: no step has an assertion.";
  if (result === "pass" && !counts.fail && !counts.unknown) return "Every step that was judged passed.";
  const [first, ...others] = causesOf(steps).filter((step) => step.result === result);
  if (first === undefined)
    return reason ?? verdict?.summary ?? (result === "aborted" ? "The run was ended early." : "");
  const lead = { fail: "Failed", unknown: "Could not be judged", waiting: "Waits for a person", aborted: "Aborted" };
  const more = others.length > 0 ? ` and ${others.length} more` : "";
  return `${lead[first.result as keyof typeof lead]} at ${placeOf(first)}${more}.`;
}

/** A step that is still open needs it when its preflight has held it back. */
export function needsAttention({ result, preflight }: StepReport): boolean {
  if (result === "open") return preflight.some((check) => check.result !== "pass");
  return ["fail", "unknown", "waiting", "aborted"].includes(result);
}

/** The innermost steps that need a look, failures first. A call that merely passes a verdict on is not one. */
export function causesOf(steps: StepReport[]): StepReport[] {
  const flagged = steps.filter(needsAttention);
  const causes = flagged.filter(({ instance }, at) => !isBelow(flagged[at + 1]?.instance, instance));
  return causes.sort((left, right) => Number(right.result === "fail") - Number(left.result === "fail"));
}

function isBelow(inner: string | undefined, outer: string): boolean {
  return ["/", "["].some((mark) => inner?.startsWith(outer + mark));
}

/** A step's path without its flow and callees, as `keelson locate` takes it. */
export function placeOf({ instance }: StepReport): string {
  return withoutCallees(instance.slice(instance.indexOf("/") + 1));
}

export function withoutCallees(path: string): string {
  return path.replace(/\/call→[\w.-]+/g, "");
}

/** The verdict's own words, unless the assertions listed beside them say the same. */
export function describeVerdict({ verdict, assertions }: StepReport): string | undefined {
  return assertions.some(({ reason }) => verdict?.summary.endsWith(reason)) ? undefined : verdict?.summary;
}

/** Why a step did not pass, most specific first. */
export function describeTrouble(step: StepReport): string[] {
  if (step.result === "waiting") return step.questions.slice(-1).map(({ prompt }) => prompt);
  if (!needsAttention(step)) return [];
  const checks = [...step.preflight, ...step.assertions].filter(({ result }) => result !== "pass").map(describeCheck);
  return checks.length > 0 ? checks : [step.verdict?.summary ?? "The step was ended before it finished."];
}

/** What qualifies a result. */
export function describeCaveats(step: StepReport): string[] {
  return [
    step.verdict?.degraded && "degraded",
    step.tries.length > 1 && `${step.tries.length} tries`,
    step.executions > 1 && `ran ${step.executions} times`,
    step.superseded.length > 0 && `was ${step.superseded.map(({ status }) => status).join(", then ")}`,
    step.gaps.length > 0 && "evidence missing",
    step.remoteArchivalError !== undefined && "remote archival failed",
  ].filter((caveat) => typeof caveat === "string");
}

export function describeCheck({ assertId, channel, reason }: AssertionOutcomeRecord): string {
  // An id that the compiler made up means nothing to a reader.
  const isNamed = !/^(expr|visual|elementState|elementText)-[0-9a-f]{8}$/.test(assertId);
  return `${isNamed ? `${assertId}: ` : ""}${reason}${channel ? ` (${channel})` : ""}`;
}

export function describeTry({ actionName = "action", outcome, error }: TryReport): string {
  return `${actionName} ${outcome ?? "has no recorded outcome"}${error ? `: ${error.message} (${error.code})` : ""}`;
}

export function describeAnswer({ response, actor, deadlineAtMs }: QuestionReport): string {
  if (response !== undefined) return `${actor} answered ${JSON.stringify(response)}`;
  return deadlineAtMs === undefined ? "No answer" : `No answer; the deadline is ${describeTime(deadlineAtMs)}`;
}

export function describeHandler({ hook, trigger, disposition }: StepReport["handlers"][number]): string {
  return `${hook} #${trigger}${disposition ? `: ${disposition}` : ""}`;
}

export function clippedJson(value: Json, indent?: number): string {
  const text = JSON.stringify(value, null, indent);
  return text.length > 4000 ? `${text.slice(0, 4000).toWellFormed()}… (the JSON report has all of it)` : text;
}
