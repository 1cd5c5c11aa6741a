import { childIdAt, startChild } from "../../kernel/children.ts";
import { type Definition, isDefinition } from "../../kernel/definition.ts";
import type { RunView } from "../../kernel/run-view.ts";
import type { RunResult } from "../../kernel/vocabulary.ts";
import { describeError } from "../../log/errors.ts";
import type { ActionOutcome } from "../../log/flow/events.ts";
import { fromWire, toWire } from "../../log/value-codec.ts";
import type { ActionStep } from "../ir.ts";
import type { Provider } from "../provider.ts";
import { plainJson } from "./answers.ts";
import { failure, success } from "./outcome.ts";
import { secretsIn } from "./sessions.ts";
import { type Attempt, acrossFrames } from "./span.ts";
import { type Task, targetOf } from "./task.ts";

/** The error code of a step whose child is a flow that ended unknown. */
export const CHILD_UNKNOWN = "child_verdict_unknown";

/** The definition that the step's action stands for, if it is one. */
export function childOf(task: Task<ActionStep>): Definition | undefined {
  const child = targetOf(task)?.provider.children?.[String(task.step.binding.attempts[0]?.actionName)];
  return isDefinition(child) ? child : undefined;
}

export function runsAsChild(providers: readonly Provider[], { intent }: Attempt): boolean {
  return providers.some(({ children }) => isDefinition(children?.[String(intent.actionName)]));
}

function childIdOf(run: RunView, { intent }: Pick<Attempt, "intent">): string {
  return childIdAt(run, intent.callId);
}

/** Creates the child in the commit of the intent that has just been appended. */
export function beginChild(task: Task<ActionStep>, definition: Definition, intent: Attempt["intent"]): void {
  const { step, span, segment } = task;
  const { log } = segment;
  try {
    if (step.binding.attempts.some((slot) => secretsIn(slot).length > 0)) {
      throw new Error("A child run's input is logged, so it cannot hold a secret. Let the child resolve it.");
    }
    const { argsSnapshot } = intent;
    const id = childIdOf(log.run, { intent });
    const settings = { supervise: log.progress.supervision };
    startChild(log.run, definition, {
      id,
      place: [acrossFrames(span.instance), argsSnapshot],
      input: toWire(argsSnapshot),
      settings,
    });
  } catch (error) {
    logTerminal(task, intent, failure("bind_arguments_invalid", describeError(error)));
  }
}

/** Waits for the child's end, holding no slot, and logs it as the attempt's terminal. A cancel is passed on. */
export async function joinChild(task: Task<ActionStep>, started: Attempt): Promise<void> {
  const { log } = task.segment;
  const childId = childIdOf(log.run, started);
  const ended = () => log.find("child", (mail) => mail.childId === childId);
  await log.restUntil(() => ended() !== undefined || log.isCancelled);
  if (!ended()) log.run.send(childId, { type: "cancel", reason: `Its parent ${log.run.id} was cancelled.` });
  await log.restUntil(() => ended() !== undefined);
  const mail = ended();
  if (!mail) return;
  log.consume(mail);
  logTerminal(task, started.intent, outcomeOf(started, childId, mail.result, mail.atMs));
}

function logTerminal({ segment, span, path }: Task, { callId }: Attempt["intent"], outcome: ActionOutcome): void {
  const attemptFrame = { kind: "attempt", n: span.history.attempts.length } as const;
  segment.log.append([...path, attemptFrame], { type: "actionSettled", callId, outcome });
}

function outcomeOf(started: Attempt, childId: string, result: RunResult, atMs: number): ActionOutcome {
  const { status, verdict, output = null, error } = result;
  const details = { childId, mayHaveApplied: true };
  if (verdict === "unknown") return failure(CHILD_UNKNOWN, `The child run ${childId} ended unknown.`, { details });
  if (status === "completed") return success(started, plainJson(output), atMs);
  const ending = error === undefined ? `was ${status}.` : `failed: ${describeError(fromWire(error))}`;
  return failure(`child_${status}`, `The child run ${childId} ${ending}`, { details });
}
