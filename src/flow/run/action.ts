import type { ActionError, VerdictStatus } from "../../log/flow/events.ts";
import type { ActionStep, ErrorClass } from "../ir.ts";
import { mayHaveApplied } from "../provider.ts";
import { CHILD_UNKNOWN, childOf, joinChild } from "./child.ts";
import { dispatch, settle, transportLost } from "./dispatch.ts";
import { reconcile, settleDoubt } from "./doubt.ts";
import { passGate } from "./gate.ts";
import { Interrupt } from "./interrupt.ts";
import { actionOutput, assetsOf, judgeRound, needsObservation } from "./judge.ts";
import { backoffAfter, errorClassOf, isWrite, leavesOpen } from "./outcome.ts";
import { preflight } from "./preflight.ts";
import { type Attempt, observationOf } from "./span.ts";
import { observe, type Task, targetOf } from "./task.ts";
import { type Judgment, plainVerdict } from "./verdict.ts";

type Action = Task<ActionStep>;

/** Send a slot of the act chain, look at the log again, or end the round. No judgment means unverified. */
type Move = { send: number } | "again" | { judgment: Judgment | undefined };

const RETRYABLE: readonly ErrorClass[] = ["action_failed_retryable", "target_stale", "action_timed_out"];

/** Takes an action's round from wherever the log has it to its judgment. */
export async function act(task: Action): Promise<Judgment | undefined> {
  for (;;) {
    const latest = task.span.round?.attempts.at(-1);
    const move = latest ? await moveAfter(task, latest) : { send: 1 };
    if (move === "again") continue;
    if ("judgment" in move) return move.judgment;
    const ruling = await preflight(task);
    if (ruling) return ruling;
    passGate(task);
    await dispatch(task, move.send);
  }
}

async function moveAfter(task: Action, latest: Attempt): Promise<Move> {
  const { outcome } = latest;
  if (outcome?.outcome === "succeeded") return judgeResult(task);
  if (!outcome && childOf(task)) {
    await joinChild(task, latest);
    return "again";
  }
  const { log } = task.segment;
  const isLost = !outcome || errorClassOf(outcome) === "transport_lost";
  if (isLost && outcome && latest.seq > log.progress.segmentSeq && !log.isCancelled) {
    throw transportLost(task, outcome.error.message);
  }
  const resend = { send: latest.intent.chainIndex ?? 1 };
  if (isWrite(task.step) && leavesOpen(outcome)) {
    const settled = await settleDoubt(task, latest);
    if (settled === "adopt") return judgeAdopted(task, latest);
    if (settled === "redo") return resend;
    if (settled !== "neverDispatched") return settle(task, settled).then(() => "again");
  } else if (isLost) {
    log.throwIfCancelled();
    const found = await reconcile(task, latest);
    if (found.fate === "completed") return settle(task, found.outcome).then(() => "again");
  }
  return isLost ? resend : moveAfterError(task, latest, outcome.error);
}

/** For a write, the error is by now known to mean that it did not happen, unless it says that it may have. */
async function moveAfterError(task: Action, latest: Attempt, error: ActionError): Promise<Move> {
  const { step, span, segment } = task;
  const { outcome, intent, settledAtMs = 0 } = latest;
  const { chainIndex = 1 } = intent;
  const errorClass = errorClassOf(outcome) ?? "action_failed_final";
  segment.log.throwIfCancelled();
  if (errorClass === "action_cancelled") throw new Interrupt("abort");
  const maySend = !(isWrite(step) && outcome && mayHaveApplied(outcome));
  const tries =
    span.round?.attempts.filter((tried) => tried.outcome && tried.intent.chainIndex === chainIndex).length ?? 1;
  const { retry } = step;
  if (maySend && RETRYABLE.includes(errorClass) && retry?.retryOn.includes(errorClass) && tries < retry.maxAttempts) {
    await segment.log.sleepUntil(settledAtMs + backoffAfter(retry, tries));
    return { send: chainIndex };
  }
  if (maySend && errorClass === "action_failed_final" && chainIndex < step.binding.attempts.length) {
    return { send: chainIndex + 1 };
  }
  const isUnseen = errorClass === "action_timed_out" && !isWrite(step);
  if (isUnseen && step.assertions.length > 0) return judgeResult(task);
  const isUnknown = isUnseen || errorClass === "session_degraded" || error.code === CHILD_UNKNOWN;
  return judgeError(task, isUnknown ? "unknown" : "fail", `${error.code}: ${error.message}`);
}

function judgeAdopted(task: Action, { adjudication }: Attempt): Promise<Move> {
  const { response, actor } = adjudication?.answer ?? {};
  const error = response?.error;
  if (error === undefined) return judgeResult(task);
  return judgeError(
    task,
    "fail",
    `${actor} found that it failed: ${typeof error === "string" ? error : JSON.stringify(error)}`,
  );
}

async function judgeResult(task: Action): Promise<Move> {
  const { step, span, scope, segment } = task;
  const { fault } = actionOutput(step, span.round, scope);
  if (fault !== undefined) return judgeError(task, "fail", fault);
  if (step.assertions.length === 0) return { judgment: undefined };
  if (needsObservation(step.assertions)) await observeAfter(task);
  return { judgment: await judgeRound(step, span.round, scope, segment.archive) };
}

/** An error is judged with a picture of the world as it left it, where its provider can take one. */
async function judgeError(task: Action, status: VerdictStatus, summary: string): Promise<Move> {
  if (targetOf(task) === task.segment.sessions.observer) await observeAfter(task);
  return { judgment: { verdict: plainVerdict(status, summary, assetsOf(observationOf(task.span.round, "after"))) } };
}

async function observeAfter(task: Action): Promise<void> {
  const { span, path } = task;
  if (observationOf(span.round, "after")) return;
  await observe(task, [
    ...path,
    { kind: "attempt", n: span.history.attempts.length },
    { kind: "phase", phase: "observe" },
  ]);
}
