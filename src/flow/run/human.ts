import type { FlowPayload, RunPath, VerdictStatus } from "../../log/flow/events.ts";
import type { Json, JsonObject } from "../../log/json/value.ts";
import type { HumanStep } from "../ir.ts";
import { isAdjudication } from "./answers.ts";
import { Interrupt, REASONS } from "./interrupt.ts";
import type { FlowLog } from "./log.ts";
import type { Question } from "./span.ts";
import type { Task } from "./task.ts";
import { type Judgment, plainVerdict } from "./verdict.ts";

type Asking = Omit<FlowPayload<"humanRequested">, "type" | "requestId">;

/** Logs a question and suspends the run. The next segment finds the answer in the log. */
export function ask(log: FlowLog, path: RunPath, asking: Asking): never {
  const request = { type: "humanRequested", requestId: `r${log.run.length + 1}`, ...asking } as const;
  log.append(path, request);
  throw awaiting({ path, request });
}

export function awaiting({ path, request }: Question): Interrupt {
  const what = isAdjudication(path) ? "adjudication" : "response";
  return new Interrupt("suspend", `${REASONS.awaitingPrefix}${what} (requestId ${request.requestId})`);
}

export function askHuman(log: FlowLog, path: RunPath, human: HumanStep, presents: Json): never {
  log.throwIfCancelled();
  const { mode, prompt, decisions, outputSchema, timeoutMs } = human;
  const deadlineAtMs = log.nowMs + timeoutMs;
  return ask(log, path, { purpose: "step", mode, prompt, presents, decisions, outputSchema, deadlineAtMs });
}

/** The store lets in either an answer or the deadline, never both. */
export function hasLapsed(log: FlowLog, { request }: Question): boolean {
  return log.find("deadline", (mail) => mail.request === request.requestId) !== undefined;
}

/** What a decided question amounts to, with the decision kept as evidence. An open one suspends the run. */
export function settleQuestion({ segment: { log, evidence } }: Task, question: Question): Judgment {
  const { request, answer } = question;
  if (!answer && !hasLapsed(log, question)) throw awaiting(question);
  const { type, ...asked } = request;
  const settlement = {
    ...asked,
    ...(answer ? { response: answer.response, actor: answer.actor } : { timedOut: true }),
  };
  const cited = [evidence.keepJson(`human-${request.requestId}`, settlement)];
  if (!answer) return { verdict: plainVerdict("unknown", "nobody answered before the deadline", cited), cited };
  const { decision, status, note } = answer.response;
  const summary = `${answer.actor} ${request.mode === "provideInput" ? "gave the input" : `answered ${decision ?? status}`}`;
  return {
    verdict: plainVerdict(statusOf(request, answer.response), note ? `${summary}: ${note}` : summary, cited),
    cited,
  };
}

export function statusOf({ mode, decisions }: Question["request"], response: JsonObject): VerdictStatus {
  if (mode === "judge") return response.status as VerdictStatus;
  if (mode === "provideInput") return "pass";
  return response.decision === (mode === "confirm" ? decisions?.[0] : "done") ? "pass" : "fail";
}

export function humanOutput(question: Question | undefined): Json | undefined {
  const response = question?.answer?.response;
  return question?.request.mode === "provideInput" ? response?.input : response;
}
