// A step from its frozen inputs to its exit: work, verdict, handlers, and work again if a handler says so.
import type { Verdict } from "../../log/flow/events.ts";
import type { Json, JsonObject } from "../../log/json/value.ts";
import type { AssertStep, CallStep, HumanStep, Step } from "../ir.ts";
import { calleeOf } from "../ir-walk.ts";
import { act } from "./action.ts";
import { enterFrame } from "./frame.ts";
import { handle, type Trouble } from "./handlers.ts";
import { askHuman, humanOutput, settleQuestion } from "./human.ts";
import { actionOutput, judgeRound, needsObservation, settlementEvidence } from "./judge.ts";
import type { FlowLog } from "./log.ts";
import { errorClassOf } from "./outcome.ts";
import { preflight } from "./preflight.ts";
import { framePath, type Judged, latestRound, type Span } from "./span.ts";
import { observe, type Task, targetOf } from "./task.ts";
import type { Judgment } from "./verdict.ts";

/** Returns true when the step's work went through without giving a verdict of its own. */
export async function workAndJudge(task: Task): Promise<boolean> {
  const { span, scope, step } = task;
  for (let reenters = false; ; ) {
    if (reenters || span.round || !span.judged) {
      const judgment = await work(task);
      if (!judgment) return true;
      await recordVerdict(task, judgment);
    }
    const trouble = span.judged && troubleOf(span, span.judged);
    if (!trouble) return false;
    scope.steps.set(step.stepId, { output: outputOf(task), verdict: span.judged?.verdict.status });
    const handling = await handle(task, trouble);
    if (handling === "stand" || handling === "continue") return false;
    reenters = handling === "again";
    if (handling !== "again") await recordVerdict(task, handling);
  }
}

function troubleOf(span: Span, { verdict, ruling, atMs }: Judged): Trouble | undefined {
  if (verdict.status === "pass") return undefined;
  const hook = verdict.status === "fail" ? "onFail" : "onUnknown";
  // Nobody is asked twice about a ruling that only confirms what they were asked about.
  if (ruling?.answer) return span.trigger?.fired.hook === hook ? undefined : { hook, atMs };
  const { outcome, adjudication } = span.pastRound?.attempts.at(-1) ?? {};
  const response = adjudication?.answer?.response;
  const adoptedAs = response?.error === undefined ? undefined : "action_failed_final";
  const errorClass = response?.decision === "adopt" ? adoptedAs : errorClassOf(outcome);
  return errorClass ? { hook: "onError", errorClass, atMs } : { hook, atMs };
}

async function work(task: Task): Promise<Judgment | undefined> {
  const { step, span } = task;
  switch (step.kind) {
    case "action":
      return act(withStep(task, step));
    case "assert":
      return (await preflight(task)) ?? check(withStep(task, step));
    case "human":
      return span.round?.question ? settleQuestion(task, span.round.question) : askStep(withStep(task, step));
    case "call":
      return (span.round?.frame ? undefined : await preflight(task)) ?? call(withStep(task, step));
    default:
      return span.begun ? undefined : preflight(task);
  }
}

function withStep<Kind extends Step>(task: Task, step: Kind): Task<Kind> {
  return Object.assign(task, { step });
}

async function check(task: Task<AssertStep>): Promise<Judgment> {
  const { step, span, scope, segment } = task;
  const looks = step.observe === "fresh" && needsObservation(step.assertions);
  const isSeen = looks && (await observe(task, [...task.path, { kind: "phase", phase: "observe" }]));
  return judgeRound(step, isSeen ? span.round : undefined, scope, segment.archive);
}

async function askStep(task: Task<HumanStep>): Promise<Judgment> {
  const { presents = [] } = task.span.entered.resolvedInputs as JsonObject;
  return (await preflight(task)) ?? askHuman(task.segment.log, task.path, task.step, presents);
}

async function call(task: Task<CallStep>): Promise<Judgment | undefined> {
  const { step, span, segment } = task;
  const callee = calleeOf(segment.flow, step.flowRef);
  const open = span.round?.frame;
  const path = framePath(task.path, span, open);
  const inputs = span.entered.resolvedInputs as JsonObject;
  const place = enterFrame(task, { path, callee, inputs, open, callStepId: step.stepId });
  const { verdict, outputs } = place.scope.ending(await segment.walkFlow(place));
  if (!open?.popped) segment.log.append(path, { type: "callFramePopped", outputs });
  return verdict ? { verdict } : undefined;
}

export async function recordVerdict(task: Task, { verdict, outcomes = [], cited = [] }: Judgment): Promise<void> {
  const { segment, span, path } = task;
  const { log, sessions, evidence } = segment;
  const target = targetOf(task);
  const lists = await evidence.lists(cited, target);
  log.throwIfCancelled();
  const remoteArchivalError = await sessions.writeBack(verdict, target);
  for (const outcome of outcomes) {
    const details = [
      { kind: "phase", phase: "assert" } as const,
      { kind: "assertion", assertId: outcome.assertId } as const,
    ];
    log.append([...path, ...details], { type: "assertionEvaluated", outcome });
  }
  const supersedes = span.judged && `seq:${span.judged.seq}`;
  log.append(path, { type: "verdictRecorded", verdict: { ...verdict, supersedes }, ...lists, remoteArchivalError });
}

/** Returns the step's record. `isUnjudged` says that its latest go gave no verdict. */
export async function exit(task: Task, isUnjudged: boolean): Promise<Span> {
  const { span, path, segment } = task;
  const { log, sessions, evidence } = segment;
  const status = isUnjudged ? undefined : span.judged?.verdict.status;
  const lists = status ? {} : await evidence.lists(settlementEvidence(span.round), targetOf(task));
  const isTroubled = status === "fail" || status === "unknown";
  const providerStateSummary = isTroubled ? await sessions.summary(log.progress.sessionLineage) : undefined;
  const output = outputOf(task);
  log.append(path, { type: "stepExited", state: "judged", output, providerStateSummary, ...lists });
  evidence.release();
  return isUnjudged && span.judged ? restate(log, task.step, span, { output }) : span;
}

/**
 * Gives a finished step a new record with the same inputs. A verdict can be superseded but not withdrawn, so this is
 * how a step comes to be unverified after one: a handler got it through, or an edit took its assertions away.
 */
export function restate(
  log: FlowLog,
  step: Step,
  span: Span,
  result: { verdict?: Verdict; output: Json | undefined },
): Span {
  const { path, entered } = span;
  const { verdict, output } = result;
  log.append(path, { ...entered, judgeHash: step.judgeHash });
  const restated = log.progress.open.at(-1) as Span;
  if (verdict) log.append(path, { type: "verdictRecorded", verdict });
  log.append(path, { type: "stepExited", state: "judged", output });
  return restated;
}

function outputOf({ step, span, scope }: Task): Json | undefined {
  const round = latestRound(span);
  if (step.kind === "action") return actionOutput(step, round, scope).value;
  return step.kind === "call" ? round?.frame?.popped?.outputs : humanOutput(round?.question);
}
