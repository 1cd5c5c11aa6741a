import { attempt, type Ending } from "../../kernel/attempt.ts";
import { DEFAULT_TIMEOUT_MS, type Effect } from "../../kernel/effect.ts";
import { InDoubt } from "../../kernel/effect-errors.ts";
import { hashInput } from "../../kernel/new-run.ts";
import type { OwnedRun } from "../../kernel/owned-run.ts";
import { uuidV7 } from "../../kernel/random.ts";
import { toolSpan } from "../../kernel/tracing.ts";
import { assert, describeError, isKeelsonError } from "../../log/errors.ts";
import type { ActionOutcome } from "../../log/flow/events.ts";
import type { Json, JsonObject } from "../../log/json/value.ts";
import { evaluateAll } from "../expression/evaluate.ts";
import { revealSecrets } from "../expression/secrets.ts";
import type { ActionStep, BoundAttempt } from "../ir.ts";
import type { ActionRequest, ProviderSession } from "../provider.ts";
import { beginChild, childOf } from "./child.ts";
import { Interrupt, REASONS } from "./interrupt.ts";
import { failure, isWrite } from "./outcome.ts";
import { secretsIn } from "./sessions.ts";
import { type Attempt, acrossFrames } from "./span.ts";
import type { Segment, Task } from "./task.ts";

/** A provider reports its own timeout, and can say more about it than we could. This is how long it gets for that. */
const REPORT_GRACE_MS = 10_000;

export function timeoutOf(session: ProviderSession, request: ActionRequest): number {
  return session.timeoutMs?.(request) ?? request.actionTimeoutMs ?? DEFAULT_TIMEOUT_MS;
}

function slotOf(step: ActionStep, chainIndex = 1): BoundAttempt {
  const slot = step.binding.attempts[chainIndex - 1];
  assert(slot !== undefined, `${step.stepId} has no slot ${chainIndex}`);
  return slot;
}

/** The arguments with their secrets filled in, for the provider's eyes only. */
export async function reveal(run: OwnedRun, slot: BoundAttempt, frozen: Json): Promise<JsonObject> {
  const values = new Map<string, string>();
  for (const name of secretsIn(slot)) values.set(name, await run.secrets.resolve(name));
  return revealSecrets(slot.args, structuredClone(frozen as JsonObject), (name) => String(values.get(name)));
}

export async function requestFor(task: Task<ActionStep>, intent: Attempt["intent"]): Promise<ActionRequest> {
  const { step, span, segment } = task;
  const { run } = segment.log;
  const slot = slotOf(step, intent.chainIndex);
  return {
    callId: intent.callId,
    actionName: slot.actionName,
    arguments: await reveal(run, slot, intent.argsSnapshot),
    idempotencyKey: hashInput([run.lineage, acrossFrames(span.instance), intent.argsSnapshot]).slice("sha256:".length),
    effect: step.effect,
    idempotent: step.idempotent,
    channel: slot.channel,
    actionTimeoutMs: step.timeoutMs,
  };
}

/** Logs an intent for one slot of the act chain, sends it and logs its terminal. */
export async function dispatch(task: Task<ActionStep>, chainIndex: number): Promise<void> {
  const { step, span, segment, scope } = task;
  const { log, sessions } = segment;
  const { run } = log;
  const slot = slotOf(step, chainIndex);
  const { channel, actionName } = slot;
  const argsSnapshot = chainIndex === 1 ? span.entered.resolvedInputs : evaluateAll(slot.args, scope);
  const callId = uuidV7(log.nowMs, run.services.random);
  const intent = { type: "actionIntent", callId, argsSnapshot, chainIndex, channel, actionName } as const;
  const request = await requestFor(task, intent);
  log.throwIfCancelled();
  if (run.stopping) await handBack(segment);
  log.append([...task.path, { kind: "attempt", n: span.history.attempts.length + 1 }], intent);
  const child = childOf(task);
  if (child) return beginChild(task, child, intent);
  const { session } = sessions.of(slot);
  const ending = await attempt<ActionOutcome>(run, {
    effect: effectOf(step),
    label: actionName,
    span: () => toolSpan(actionName),
    deadlineAtMs: log.nowMs + timeoutOf(session, request) + REPORT_GRACE_MS,
    marksSend: session.marksSend,
    execute: ({ signal, send }) => session.execute(request, signal, send),
  });
  const outcome = terminalOf(ending);
  if (typeof outcome !== "string") return settle(task, outcome);
  if (log.isCancelled) return;
  // Only the answer was lost, so the doubt can be looked into at once, as after a timeout.
  if (ending.ended === "inDoubt" && ending.error instanceof InDoubt && (await sessions.health(session)).ok)
    return settle(task, failure("answer_lost", outcome, { outcome: "timedOut" }));
  throw transportLost(task, run.secrets.redactText(outcome));
}

/** For an engine that is closing: the run goes back to the queue. */
export async function handBack(segment: Segment): Promise<void> {
  await segment.sessions.end("shutdown");
  await segment.log.run.park(0, true);
}

export function transportLost({ span }: Task, cause: string): Interrupt {
  return new Interrupt("suspend", `${REASONS.transportPrefix}${span.instance}: ${cause}`);
}

function effectOf(step: ActionStep): Effect {
  if (isWrite(step)) return "write";
  return step.effect === "mutating" ? "idempotent" : "read";
}

/** A text says why no terminal is known. */
function terminalOf(ending: Ending<ActionOutcome>): ActionOutcome | string {
  if (ending.ended === "returned") return ending.value;
  if (ending.ended === "interrupted") {
    const message = describeError(ending.reason);
    return ending.sent ? failure("action_cancelled", message, { outcome: "cancelled" }) : failure("not_sent", message);
  }
  const message = describeError(ending.error);
  return isKeelsonError(ending.error, "timeout")
    ? failure("action_timed_out", message, { outcome: "timedOut" })
    : message;
}

/** Logs a terminal with its observations. Their bytes are fetched first, so that one commit holds all of it. */
export async function settle(task: Task<ActionStep>, reported: ActionOutcome): Promise<void> {
  const { log, evidence, sessions } = task.segment;
  const latest = task.span.round?.attempts.at(-1);
  assert(latest !== undefined, "a terminal has no intent");
  const target = sessions.of(slotOf(task.step, latest.intent.chainIndex));
  const outcome = forTheLog(log.run, reported);
  const result = outcome.outcome === "succeeded" ? outcome.result : undefined;
  const observations = [];
  for (const seen of [result?.before, result?.after]) if (seen) observations.push(await evidence.record(seen, target));
  await evidence.lists(result?.evidence ?? [], target);
  const path = [...task.path, ...latest.path.slice(-1)];
  log.append(path, { type: "actionSettled", callId: latest.intent.callId, outcome });
  for (const observation of observations) {
    log.append([...path, { kind: "phase", phase: "observe" }], { type: "observationRecorded", observation });
  }
}

/** The outcome as a later segment will read it, and with no secret in it, whatever the provider did. */
function forTheLog({ secrets }: OwnedRun, reported: ActionOutcome): ActionOutcome {
  const outcome: ActionOutcome = JSON.parse(JSON.stringify(reported));
  if (outcome.outcome === "succeeded") {
    outcome.result.output = secrets.redact(outcome.result.output ?? null);
    for (const seen of [outcome.result.before, outcome.result.after]) {
      if (seen?.metadata) seen.metadata = secrets.redact(seen.metadata) as JsonObject;
    }
  } else {
    outcome.error.message = secrets.redactText(outcome.error.message);
    if (outcome.error.details !== undefined) outcome.error.details = secrets.redact(outcome.error.details);
  }
  return outcome;
}
