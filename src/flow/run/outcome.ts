import type { ActionOutcome } from "../../log/flow/events.ts";
import type { Json } from "../../log/json/value.ts";
import { type ActionStep, ERROR_CLASSES, type ErrorClass, type RetryPolicy, type Step } from "../ir.ts";
import { mayHaveApplied } from "../provider.ts";
import type { Attempt, Span } from "./span.ts";

const ANSWER_LOST: readonly (ErrorClass | undefined)[] = [
  "action_timed_out",
  "action_cancelled",
  "transport_lost",
  "session_degraded",
];

export function errorClassOf(outcome: ActionOutcome | undefined): ErrorClass | undefined {
  if (outcome === undefined || outcome.outcome === "succeeded") return undefined;
  if (outcome.outcome === "timedOut") return "action_timed_out";
  if (outcome.outcome === "cancelled") return "action_cancelled";
  const { code, retryable } = outcome.error;
  return ERROR_CLASSES.find((name) => name === code) ?? (retryable ? "action_failed_retryable" : "action_failed_final");
}

/** A step that must not be sent twice on a guess. */
export function isWrite(step: Step | undefined): step is ActionStep & { effect: "mutating"; idempotent: false } {
  return step?.kind === "action" && step.effect === "mutating" && !step.idempotent;
}

/** True when the outcome, or the lack of one, does not say whether the action happened. */
export function leavesOpen(outcome: ActionOutcome | undefined): boolean {
  return outcome === undefined || ANSWER_LOST.includes(errorClassOf(outcome));
}

/** True when the attempt happened, or may have and nobody has said otherwise. */
export function mayHaveHappened({ outcome, adjudication }: Attempt): boolean {
  const ruling = adjudication?.answer?.response;
  if (ruling?.decision === "redo" || ruling?.error !== undefined) return false;
  return outcome === undefined || outcome.outcome === "succeeded" || leavesOpen(outcome) || mayHaveApplied(outcome);
}

/** The step's latest attempt, while neither a terminal nor a person has said what became of it. */
export function openAttempt({ round }: Span): Attempt | undefined {
  const latest = round?.attempts.at(-1);
  return latest && leavesOpen(latest.outcome) && !latest.adjudication?.answer ? latest : undefined;
}

export function backoffAfter({ backoffMs }: RetryPolicy, tries: number): number {
  if (typeof backoffMs === "number") return backoffMs;
  return backoffMs.initial === 0 ? 0 : Math.min(backoffMs.max, backoffMs.initial * backoffMs.factor ** (tries - 1));
}

export function failure(
  code: string,
  message: string,
  more: { outcome?: "cancelled" | "timedOut"; retryable?: boolean; details?: Json } = {},
): ActionOutcome {
  const { outcome = "failed", retryable = false, details } = more;
  return { outcome, error: { code, message, retryable, ...(details !== undefined && { details }) } };
}

/** A terminal for what the runner learned by itself: from a probe or a child run. */
export function success({ intent, atMs }: Attempt, output: Json, finishedAtMs: number): ActionOutcome {
  return {
    outcome: "succeeded",
    result: { callId: intent.callId, startedAtMs: atMs, finishedAtMs, output, evidence: [] },
  };
}
