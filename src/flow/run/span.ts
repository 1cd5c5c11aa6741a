// What a run's log says about each step. Running and resuming both decide their next move from this alone.
import type {
  ActionOutcome,
  AssertionOutcomeRecord,
  FlowPayload,
  HandlerHook,
  ObservationRecord,
  PathFrame,
  RunPath,
  StepState,
  Verdict,
} from "../../log/flow/events.ts";
import type { Json, JsonObject } from "../../log/json/value.ts";
import type { FlowBundle, FlowIR, Step } from "../ir.ts";
import { walkSteps } from "../ir-walk.ts";

export interface Question {
  path: RunPath;
  request: FlowPayload<"humanRequested">;
  /** The final answer. */
  answer?: { response: JsonObject; actor: string; rootHash: string };
}

export interface Attempt {
  path: RunPath;
  seq: number;
  atMs: number;
  intent: FlowPayload<"actionIntent">;
  outcome?: ActionOutcome;
  settledAtMs?: number;
  adjudication?: Question;
}

export interface Frame {
  path: RunPath;
  irHash: string;
  popped?: { outputs?: Json };
  /** Those of its own steps that ended fail or unknown. */
  troubled: Set<string>;
}

/** One go at a step's work, up to its verdict. A handler that re-enters the step begins another. */
export interface Round {
  attempts: Attempt[];
  /** Those made after the latest attempt. */
  observations: ObservationRecord[];
  gate?: Question;
  question?: Question;
  frame?: Frame;
}

export interface Trigger {
  path: RunPath;
  fired: FlowPayload<"handlerTriggered">;
  /** How many verdicts, or for drift how many probes, have come since. */
  results: number;
  question?: Question;
  frame?: Frame;
}

export interface Judged {
  verdict: Verdict;
  seq: number;
  atMs: number;
  /** Set when the verdict closed an escalation. */
  ruling?: Question;
}

/** One entry of a step instance, from `stepEntered` to `stepExited`. */
export interface Span {
  path: RunPath;
  instance: string;
  parent: Span | undefined;
  entered: FlowPayload<"stepEntered">;
  /** Whether a step inside it has been entered. */
  begun: boolean;
  /** Its place among the steps that ran. A container that is entered again to go on keeps its place. */
  order: number;
  /** The root flow's hash when the step was entered, and when it was last judged. */
  enteredUnder: string;
  judgedUnder: string;
  history: InstanceHistory;
  /** The round in progress, if any. */
  round?: Round;
  /** The latest round that ended. */
  pastRound?: Round;
  judged?: Judged;
  /** The latest preflight, until the work it cleared begins. */
  probe?: { seq: number; atMs: number; outcomes: AssertionOutcomeRecord[] };
  trigger?: Trigger;
  driftTrigger?: Trigger;
  exit?: { state: StepState; output?: Json };
  /** What an edit decided: a `reopened` container goes on with its logged inputs, a `retired` step runs afresh. */
  standing: "valid" | "reopened" | "retired";
}

/** What outlives a span: it counts over every entry of one instance. */
interface InstanceHistory {
  attempts: { attempt: Attempt; span: Span }[];
  frames: number;
  triggers: Partial<Record<HandlerHook, number>>;
}

export function rootPath({ flowId, irHash }: FlowIR): RunPath {
  return [{ kind: "flow", flowId, irHash }];
}

const stepsById = new WeakMap<FlowIR, Map<string, Step>>();

/** The step that a span's path names in this version of the flow. */
export function stepAt({ root, subflows }: FlowBundle, path: RunPath): Step | undefined {
  const call = path.slice(0, -1).findLast((frame) => frame.kind === "call");
  const flow = call ? subflows.find(({ flowId }) => flowId === call.calleeFlowId) : root;
  const last = path.at(-1);
  if (!flow || (last?.kind !== "step" && last?.kind !== "call")) return undefined;
  const steps = stepsById.get(flow) ?? new Map([...walkSteps(flow.body)].map((step) => [step.stepId, step]));
  stepsById.set(flow, steps);
  return steps.get(last.stepId ?? "");
}

export function stepFrame(step: Step): PathFrame {
  const { stepId } = step;
  if (step.kind !== "call") return { kind: "step", stepId };
  return { kind: "call", stepId, calleeFlowId: step.flowRef.flowId, calleeIrHash: step.flowRef.irHash };
}

export function latestRound(span: Span): Round | undefined {
  return span.round ?? span.pastRound;
}

/** A fail stops the steps after it, unless a handler said to continue. */
export function halts({ judged, trigger }: Span): boolean {
  return judged?.verdict.status === "fail" && !(trigger?.fired.disposition === "continue" && trigger.results === 0);
}

/** What the world looked like before or after the round's action. */
export function observationOf(round: Round | undefined, which: "before" | "after"): ObservationRecord | undefined {
  const outcome = round?.attempts.at(-1)?.outcome;
  const beforeId = outcome?.outcome === "succeeded" ? outcome.result.before?.id : undefined;
  return round?.observations.findLast(({ observationId }) => (observationId === beforeId) === (which === "before"));
}

/** Names a step's place in the flow's text: its instance without rounds and re-entries. */
export function siteOf(instance: string): string {
  return instance.replace(/\[\d+\]|#\d+/g, "");
}

/** The same for a step in every frame of a call that a handler begins again. */
export function acrossFrames(instance: string): string {
  return instance.replace(/#\d+/g, "");
}

export function isWithin(instance: string, ancestor: string): boolean {
  // A call's later frames are named `call#2/call→callee`, which the call's own name is not a prefix of.
  const name = ancestor.replace(/\/call→[^/]*$/, "");
  return instance.startsWith(name) && /^($|[/[#])/.test(instance.slice(name.length));
}

/** Where a call's steps are logged. A frame that a handler begins again is told apart by an attempt number. */
export function framePath(callPath: RunPath, span: Span, frame: Frame | undefined): RunPath {
  if (frame) return [...callPath, ...frame.path.slice(callPath.length)];
  return span.pastRound?.frame ? [...callPath, { kind: "attempt", n: span.history.frames + 1 }] : callPath;
}

/** A step is named by its id, or one instance of it by its path, with or without the flow's name and any hashes. */
export function namesStep(name: string, stepId: string, instance: string): boolean {
  if (name === stepId || !name.includes("/")) return name === stepId;
  const [wanted, path] = [name, instance].map((text) => text.replace(/@[0-9a-f]{8}|\/call→[^/]*/g, ""));
  return wanted === path || wanted === path?.slice(path.indexOf("/") + 1);
}
