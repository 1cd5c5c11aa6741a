import { DEFAULT_RECONCILE_AFTER_MS, DEFAULT_TIMEOUT_MS, type Fate } from "../../kernel/effect.ts";
import { type Finding as Probed, probe } from "../../kernel/probe.ts";
import { uuidV7 } from "../../kernel/random.ts";
import type { ActionOutcome } from "../../log/flow/events.ts";
import type { Json } from "../../log/json/value.ts";
import { toWire } from "../../log/value-codec.ts";
import { evaluate, evaluateAll, type Scope } from "../expression/evaluate.ts";
import type { ActionStep, ReconcileProbe } from "../ir.ts";
import type { ActionRequest, CallFate } from "../provider.ts";
import { ADJUDICATE, ADJUDICATIONS } from "./answers.ts";
import { requestFor, reveal, timeoutOf } from "./dispatch.ts";
import { ask, awaiting } from "./human.ts";
import { Interrupt } from "./interrupt.ts";
import { leavesOpen, success } from "./outcome.ts";
import type { Attempt, Question } from "./span.ts";
import type { Task } from "./task.ts";

type Uncertain = { fate: "startedNoTerminal" | "logUnavailable"; reason: string };
type Finding = Extract<CallFate, { fate: "completed" | "neverDispatched" }> | Uncertain;
type NotFound = Extract<CallFate, { fate: "notFound" }>;

const UNENDED: Uncertain = { fate: "startedNoTerminal", reason: "it was started, and nothing says how it ended" };

/** What the provider knows of an attempt whose outcome is open. */
export async function reconcile(task: Task<ActionStep>, open: Attempt): Promise<Finding | NotFound> {
  const { sessions } = task.segment;
  const request = await requestFor(task, open.intent);
  const { session } = sessions.of(request);
  const { value, fault } = await sessions.ask("The reconcile", (signal) => session.reconcile(request, signal));
  if (!value) return { fate: "logUnavailable", reason: fault ?? "the provider gave no fate" };
  return value.fate === "startedNoTerminal" || (value.fate === "completed" && leavesOpen(value.outcome))
    ? UNENDED
    : value;
}

/**
 * Settles a write in doubt: by its provider, else by the step's probe, else by a person. It gives the terminal that
 * was found, `neverDispatched`, or the person's decision.
 */
export async function settleDoubt(
  task: Task<ActionStep>,
  open: Attempt,
): Promise<ActionOutcome | "neverDispatched" | "adopt" | "redo"> {
  if (!open.adjudication?.answer) {
    const found = await investigate(task, open);
    if (open.adjudication) await answerFor(task, open.adjudication, found);
    else if (found.fate === "completed") return found.outcome;
    else if (found.fate === "neverDispatched") return found.fate;
    else askPerson(task, open, found);
  }
  const decision = open.adjudication?.answer?.response.decision;
  if (decision === "adopt" || decision === "redo") return decision;
  throw new Interrupt("abort");
}

async function investigate(task: Task<ActionStep>, open: Attempt): Promise<Finding> {
  const known = await askProvider(task, open);
  const { log } = task.segment;
  const declared = task.step.reconcile;
  if (!declared || !("reason" in known)) return known;
  const found = await probeUntilBelieved(
    task,
    open,
    declared.afterMs ?? DEFAULT_RECONCILE_AFTER_MS,
    (request, signal) => runProbe(task, declared, request.idempotencyKey, signal),
  );
  if (found.fate === "neverDispatched") return found;
  if (found.fate === "completed") return { fate: "completed", outcome: success(open, found.output, log.nowMs) };
  return found.fate === "unknown" ? { ...known, reason: log.run.secrets.redactText(found.reason) } : known;
}

/** A provider's "not there" is believed as late as any other probe's. */
async function askProvider(task: Task<ActionStep>, open: Attempt): Promise<Finding> {
  const known = await reconcile(task, open);
  if (known.fate !== "notFound") return known;
  const found = await probeUntilBelieved<ActionOutcome>(task, open, known.afterMs, async (request, signal) => {
    const again = await task.segment.sessions.of(request).session.reconcile(request, signal);
    if (again.fate === "notFound" || again.fate === "neverDispatched") return { fate: "neverDispatched" };
    const hasEnded = again.fate === "completed" && !leavesOpen(again.outcome);
    return hasEnded ? { fate: "completed", output: again.outcome } : { fate: "unknown" };
  });
  if (found.fate === "completed") return { fate: "completed", outcome: found.output };
  return found.fate === "neverDispatched" ? found : UNENDED;
}

/** It gives up early only when a person has answered meanwhile. */
async function probeUntilBelieved<Output>(
  task: Task<ActionStep>,
  open: Attempt,
  reconcileAfterMs: number,
  look: (request: ActionRequest, signal: AbortSignal) => Promise<Fate<Output>>,
): Promise<Probed<Output>> {
  const { log, sessions } = task.segment;
  const request = await requestFor(task, open.intent);
  const isAnswered = (): boolean => open.adjudication?.answer !== undefined;
  for (;;) {
    const found = await probe(log.run, {
      label: task.step.stepId,
      position: open.seq - 1,
      deadlineAtMs: open.atMs + timeoutOf(sessions.of(request).session, request),
      reconcileAfterMs,
      probeTimeoutMs: DEFAULT_TIMEOUT_MS,
      probe: (abort) => look(request, abort.signal),
    });
    if (found.fate !== "tooEarly" || isAnswered()) return found;
    await log.sleepUntil(found.probeAtMs, isAnswered);
  }
}

async function runProbe(task: Task, declared: ReconcileProbe, key: string, signal: AbortSignal): Promise<Fate<Json>> {
  const { log, sessions } = task.segment;
  const { attempt: slot, completed, neverDispatched, output } = declared;
  const callId = uuidV7(log.nowMs, log.run.services.random);
  const request: ActionRequest = {
    callId,
    actionName: slot.actionName,
    arguments: await reveal(log.run, slot, evaluateAll(slot.args, { ...task.scope, probe: { key } })),
    idempotencyKey: callId,
    effect: "readonly",
    idempotent: true,
    channel: slot.channel,
  };
  const answer = await sessions.of(slot).session.execute(request, signal);
  if (answer.outcome !== "succeeded") return { fate: "unknown", reason: `its probe failed: ${answer.error.message}` };
  const scope: Scope = { ...task.scope, probe: { key, output: answer.result.output } };
  const [happened, didNot] = [completed, neverDispatched].map((test) => test && evaluate(test, scope) === true);
  if (happened && !didNot) return { fate: "completed", output: output ? evaluate(output, scope) : null };
  return didNot && !happened ? { fate: "neverDispatched" } : { fate: "unknown" };
}

function askPerson(
  { segment, path, step }: Task<ActionStep>,
  { intent, outcome }: Attempt,
  { fate, reason }: Uncertain,
): never {
  const cause = outcome && outcome.outcome !== "succeeded" ? ` ${outcome.error.message}` : "";
  const { callId, argsSnapshot, actionName } = intent;
  return ask(segment.log, [...path, ...ADJUDICATE], {
    purpose: "step",
    mode: "repairWorld",
    prompt: `The step ${step.stepId} sent ${actionName}, which may or may not have taken effect: ${reason}.${cause}`,
    presents: { callId, fate, argsSnapshot },
    decisions: ADJUDICATIONS,
  });
}

/** A person has been asked, so a finding goes in as an answer, and the store lets only one of the two count. */
async function answerFor({ segment: { log } }: Task, question: Question, found: Finding): Promise<void> {
  if (question.answer) return;
  if ("reason" in found) throw awaiting(question);
  const answer = log.run.secrets.redact(
    toWire(found.fate === "completed" ? resolutionOf(found.outcome) : { retry: true }),
  );
  log.run.send(log.run.id, { type: "answer", request: question.request.requestId, answer, actor: "probe" });
  await log.restUntil(() => question.answer !== undefined);
}

function resolutionOf(outcome: ActionOutcome): Json {
  return outcome.outcome === "succeeded" ? { output: outcome.result.output } : { error: outcome.error.message };
}
