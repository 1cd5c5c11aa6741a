import type { Json, JsonObject } from "../json/value.ts";
import type {
  ActChannel,
  ActionOutcome,
  AssertionOutcomeRecord,
  EvidenceGap,
  EvidenceRef,
  ObservationRecord,
  Verdict,
} from "./evidence.ts";

export type * from "./evidence.ts";

export const HANDLER_HOOKS = ["onFail", "onUnknown", "onError", "onResumeDrift"] as const;
export const PHASES = ["preflight", "act", "observe", "assert"] as const;

export type HandlerHook = (typeof HANDLER_HOOKS)[number];
export type Phase = (typeof PHASES)[number];
export type Disposition = "retry" | "continue" | "abort" | "escalate" | "repair";
export type HumanPurpose = "step" | "supervision";
export type HumanMode = "confirm" | "judge" | "provideInput" | "repairWorld";
export type SupervisePolicy = "mutating" | "all";
type ExitState = "judged" | "skipped" | "blocked" | "aborted";
export type StepState =
  | "pending"
  | "ready"
  | "probing"
  | "acting"
  | "settling"
  | "observing"
  | "asserting"
  | "drifted"
  | "awaitingHuman"
  | "suspended"
  | ExitState;

export type PathFrame =
  | { kind: "flow"; flowId: string; irHash: string }
  | { kind: "step"; stepId: string }
  | { kind: "call"; stepId?: string; calleeFlowId: string; calleeIrHash: string }
  | { kind: "iteration"; index: number; key?: string }
  | { kind: "hook"; hook: HandlerHook; trigger: number }
  | { kind: "attempt"; n: number }
  | { kind: "phase"; phase: Phase }
  | { kind: "assertion"; assertId: string };
export type RunPath = PathFrame[];

export type Iteration = { as: string; index: number; key?: string };
/** The root frame and a repair flow's frame have no `callStepId`. */
export type CallFrame = {
  flowId: string;
  irHash: string;
  callStepId?: string;
  inputsSnapshot: JsonObject;
  vars: JsonObject;
  iterStack: Iteration[];
  nextIndex: number;
};

export type EventCursor = { sessionId: string; lastSequence: number };
export type ProviderHealth = { ok: boolean; degraded?: string | boolean };
export type ProviderStateSummary = {
  sessionLineage: string[];
  eventCursor?: EventCursor;
  attestation: { lockfileDigest: string; attestedAt: string };
  health: ProviderHealth;
  deviceId: string;
  platform?: string;
};

export type AlignmentClass = "reusable" | "judgeDirty" | "effectDirty" | "new" | "orphaned";
export type ConfirmationCause = "orderInvalidated" | "mutatingReexec" | "positionalReplay" | "frontierUnknown";
export type AlignmentEntry = { runPath: RunPath; stepId: string; class: AlignmentClass; reason?: string };
type Confirmation = { runPath: RunPath; stepId?: string; cause: ConfirmationCause; reason: string };
export type AlignmentReport = {
  entries: AlignmentEntry[];
  resumePoint?: RunPath;
  requiresConfirmation: Confirmation[];
};

/** Each list is left out when empty. */
export type EvidenceLists = { localized?: EvidenceRef[]; localizationGaps?: EvidenceGap[] };

type PayloadFields = {
  runStarted: {
    irHash: string;
    lockfileDigest: string;
    paramsSnapshot: JsonObject;
    supervisePolicy: SupervisePolicy | null;
  };
  stepEntered: { stepId: string; effectHash: string; judgeHash: string; resolvedInputs: Json };
  preflightProbed: { outcomes: AssertionOutcomeRecord[] };
  actionIntent: { callId: string; argsSnapshot: Json; chainIndex?: number; channel?: ActChannel; actionName?: string };
  actionSettled: { callId: string; outcome: ActionOutcome };
  observationRecorded: { observation: ObservationRecord };
  assertionEvaluated: { outcome: AssertionOutcomeRecord };
  verdictRecorded: { verdict: Verdict; remoteArchivalError?: string } & EvidenceLists;
  /** `output: null` is a result; an absent `output` is none. */
  stepExited: { state: StepState; output?: Json; providerStateSummary?: ProviderStateSummary } & EvidenceLists;
  callFramePushed: { frame: CallFrame; rebase?: true };
  callFramePopped: { outputs?: Json };
  handlerTriggered: { hook: HandlerHook; trigger: number; disposition?: Disposition };
  humanRequested: {
    requestId: string;
    purpose: HumanPurpose;
    mode?: HumanMode;
    prompt: string;
    presents: Json;
    decisions?: string[];
    outputSchema?: Json;
    deadlineAtMs?: number;
  };
  humanResponded: { requestId: string; purpose: HumanPurpose; response: Json; actor: string };
  runSuspended: { reason: string | null; providerStateSummary?: ProviderStateSummary };
  /** The event's path names the flow the run goes on with; `lockfileDigest` is there when that changed it. */
  runResumed: {
    alignmentReport: AlignmentReport;
    supervisePolicy: SupervisePolicy | null;
    eventCursor?: EventCursor;
    lockfileDigest?: string;
  };
  /** `outputs` are the root flow's declared outputs; `cause` marks a run that an operator ended. */
  runFinished: {
    verdict: Verdict | null;
    remoteArchivalError?: string;
    outputs?: JsonObject;
    cause?: "cancelled" | "abandoned";
    reason?: string;
  };
};

export type FlowEventType = keyof PayloadFields;
export type FlowPayload<T extends FlowEventType = FlowEventType> = { [K in T]: { type: K } & PayloadFields[K] }[T];

/** One entry of a flow run's log. `seq` starts at 1 and alone gives the order. */
export type FlowEvent<T extends FlowEventType = FlowEventType> = {
  runId: string;
  seq: number;
  atMs: number;
  runPath: RunPath;
  payload: FlowPayload<T>;
};

export const EVENT_TYPES = [
  "runStarted",
  "stepEntered",
  "preflightProbed",
  "actionIntent",
  "actionSettled",
  "observationRecorded",
  "assertionEvaluated",
  "verdictRecorded",
  "stepExited",
  "callFramePushed",
  "callFramePopped",
  "handlerTriggered",
  "humanRequested",
  "humanResponded",
  "runSuspended",
  "runResumed",
  "runFinished",
] as const satisfies readonly FlowEventType[];
