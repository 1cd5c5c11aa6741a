import { KeelsonError } from "../log/errors.ts";
import { fromWire, toWire } from "../log/value-codec.ts";
import { showWire } from "../log/value-codec-show.ts";
import { hasEnded, type RunRow } from "../store/rows.ts";
import { readDetail } from "./detail.ts";
import { schemaViolations } from "./json-schema.ts";
import { decisionKey, type Message, newMail, readMail } from "./mail.ts";
import type { Services } from "./services.ts";
import type { Request } from "./vocabulary.ts";

export function openRequests(run: RunRow): Request[] {
  if (run.requestIds.length === 0 || hasEnded(run.status)) return [];
  const open = new Set(run.requestIds);
  return (readDetail(run).requests ?? []).filter((request) => open.has(request.id));
}

export interface Answer {
  requestId: string;
  value: unknown;
  actor?: string;
  /** It says what became of a write, and must not be taken for the answer to a question. */
  isResolution?: boolean;
}

/** Stores an answer if it is the request's one decision, and wakes the run. It needs no definition. */
export async function answerRequest(services: Services, run: RunRow, answer: Answer): Promise<void> {
  const { requestId, actor } = answer;
  const nowMs = services.clock.now();
  const request = openRequests(run).find(({ id }) => id === requestId);
  if (answer.isResolution && request && request.kind !== "doubt") {
    throw new KeelsonError("invalid_answer", {
      message: `Request ${requestId} is not about a write in doubt: ${request.reason}`,
      hint: "Answer it with resume.",
    });
  }
  const isLate = request?.deadlineAtMs !== undefined && nowMs > request.deadlineAtMs;
  const value = toWire(answer.value);
  if (request && !isLate) checkAnswer(request, fromWire(value));
  const message: Message = isLate
    ? { type: "deadline", request: requestId }
    : { type: "answer", request: requestId, answer: value, actor };
  const defers = !isLate && request?.deferring && schemaViolations(request.deferring, value).length === 0;
  const receipt = await services.committer.submit({
    type: "post",
    mail: newMail(run.id, message, nowMs, defers ? null : decisionKey(requestId)),
    // With no request in view nothing was checked, so the post is only a way to learn who decided it.
    answers: request ? requestId : "",
  });
  if (receipt.ok && !isLate) return;
  if (receipt.ok) throw alreadyDecided(run.id, requestId, message);
  if (receipt.winner) throw alreadyDecided(run.id, requestId, readMail(receipt.winner));
  throw notOpen(run, requestId);
}

export function checkAnswer(request: Request, value: unknown): void {
  const violations = schemaViolations(request.schema, value);
  if (violations.length === 0) return;
  throw new KeelsonError("invalid_answer", {
    message: `The answer to request ${request.id} does not fit: ${violations.join("; ")}.`,
    hint: `The request is still open. Answer with JSON that fits ${JSON.stringify(request.schema).slice(0, 600)}`,
    details: { requestId: request.id, violations, schema: request.schema },
  });
}

function alreadyDecided(runId: string, requestId: string, decision: Message): KeelsonError {
  const answered = decision.type === "answer" ? decision : undefined;
  const how = answered
    ? `was already answered${answered.actor ? ` by ${answered.actor}` : ""} with ${showWire(answered.answer).slice(0, 200)}`
    : "passed its deadline";
  return new KeelsonError("already_decided", {
    message: `Request ${requestId} of run ${runId} ${how}.`,
    hint: "That decision stands. Look at the run to see what it needs now.",
    details: { runId, requestId, decision: answered ? { answer: answered.answer, actor: answered.actor } : "deadline" },
  });
}

function notOpen(run: RunRow, requestId: string): KeelsonError {
  const others = openRequests(run).flatMap(({ id }) => (id === requestId ? [] : [id]));
  const state = hasEnded(run.status) ? `It is ${run.status}.` : `It is ${run.status}, with no request open.`;
  return new KeelsonError("unknown_request", {
    message: `Run ${run.id} has no open request ${JSON.stringify(requestId)}.`,
    hint: others.length > 0 ? `Its open requests are ${others.join(", ")}.` : state,
    details: { runId: run.id, requestId, open: others },
  });
}
