import type { HandlerHook } from "../../log/flow/events.ts";
import { evaluate } from "../expression/evaluate.ts";
import type { ErrorClass, FlowRef, HandlerAction, HandlerBinding, HumanStep } from "../ir.ts";
import { calleeOf } from "../ir-walk.ts";
import { enterFrame } from "./frame.ts";
import { askHuman, settleQuestion } from "./human.ts";
import { Interrupt } from "./interrupt.ts";
import { backoffAfter } from "./outcome.ts";
import { catchFault } from "./scope.ts";
import type { Trigger } from "./span.ts";
import type { Task } from "./task.ts";
import type { Judgment } from "./verdict.ts";

/** `stand`: no handler is left. `again`: re-enter or re-probe. A judgment is a person's ruling. */
export type Handling = "stand" | "continue" | "again" | Judgment;

export interface Trouble {
  hook: HandlerHook;
  errorClass?: ErrorClass;
  atMs: number;
}

/** Fires the handler for a verdict or a drift, or carries on with the one that the log shows to be under way. */
export async function handle(task: Task, trouble: Trouble): Promise<Handling> {
  const { hook } = trouble;
  const binding = bindingFor(task, trouble);
  if (!binding) return "stand";
  const { span, segment, path } = task;
  const current = (): Trigger | undefined => (hook === "onResumeDrift" ? span.driftTrigger : span.trigger);
  for (;;) {
    const trigger = current();
    const handling = trigger && isUnderWay(trigger, binding) && (await dispose(task, trigger, binding.action, trouble));
    if (handling && handling !== "stand") return handling;
    const fired = span.history.triggers[hook] ?? 0;
    if (fired >= binding.maxTriggers) return "stand";
    segment.log.throwIfCancelled();
    segment.log.append(path, { type: "handlerTriggered", hook, trigger: fired + 1, disposition: binding.action.kind });
  }
}

function bindingFor({ step, scope }: Task, { hook, errorClass }: Trouble): HandlerBinding | undefined {
  return [...(step.handlers ?? []), ...(scope.flow.handlers ?? [])].find(
    (binding) => binding.hook === hook && (binding.errorClasses?.some((listed) => listed === errorClass) ?? true),
  );
}

function isUnderWay({ fired, results }: Trigger, { hook, action }: HandlerBinding): boolean {
  const allowed = action.kind === "retry" ? action.policy.maxAttempts : 1;
  return fired.hook === hook && fired.disposition === action.kind && results < allowed;
}

async function dispose(task: Task, trigger: Trigger, action: HandlerAction, trouble: Trouble): Promise<Handling> {
  switch (action.kind) {
    case "retry":
      await task.segment.log.sleepUntil(trouble.atMs + backoffAfter(action.policy, trigger.results + 1));
      return "again";
    case "continue":
      return "continue";
    case "abort":
      throw new Interrupt("abort");
    case "escalate":
      return escalate(task, trigger, action.human);
    case "repair":
      return repair(task, trigger, action.flowRef);
  }
}

function escalate(task: Task, trigger: Trigger, human: HumanStep): Handling {
  const { question } = trigger;
  if (!question) {
    const presents = human.presents.map((expr) => {
      const { value, fault } = catchFault(() => evaluate(expr, task.scope));
      return fault ?? value;
    });
    askHuman(task.segment.log, [...hookPath(task, trigger), { kind: "step", stepId: human.stepId }], human, presents);
  }
  const ruling = settleQuestion(task, question);
  const isDrift = trigger.fired.hook === "onResumeDrift";
  if (!question.answer) {
    // That nobody answered must not soften a fail into an unknown, which would let the run go on.
    const standing = isDrift ? undefined : task.span.judged?.verdict;
    const summary = standing && `${standing.summary} (escalated: ${ruling.verdict.summary})`;
    return standing && summary
      ? { ...ruling, verdict: { ...ruling.verdict, status: standing.status, summary } }
      : ruling;
  }
  const passes = ruling.verdict.status === "pass";
  if (question.request.mode !== "repairWorld") return isDrift && passes ? "continue" : ruling;
  if (passes) return "again";
  throw new Interrupt("abort");
}

async function repair(task: Task, trigger: Trigger, flowRef: FlowRef): Promise<Handling> {
  if (!trigger.frame?.popped) {
    const { segment } = task;
    const callee = { kind: "call", calleeFlowId: flowRef.flowId, calleeIrHash: flowRef.irHash } as const;
    const path = [...hookPath(task, trigger), callee];
    await segment.walkFlow(
      enterFrame(task, { path, callee: calleeOf(segment.flow, flowRef), inputs: {}, open: trigger.frame }),
    );
    segment.log.append(path, { type: "callFramePopped" });
  }
  return trigger.frame?.troubled.size ? "stand" : "again";
}

function hookPath({ path }: Task, { fired: { hook, trigger } }: Trigger): Task["path"] {
  return [...path, { kind: "hook", hook, trigger }];
}
