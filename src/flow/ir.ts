// The compiled form of a flow. It is plain JSON, and an optional key is left out rather than set to null.
import type { JsonSchema } from "../kernel/json-schema.ts";
import type { ActChannel, ExecutionMode, HandlerHook, HumanMode, VerifyChannel } from "../log/flow/events.ts";
import type { Json } from "../log/json/value.ts";

/** In the order in which the IR lists them. */
export const ERROR_CLASSES = [
  "capability_drift",
  "bind_arguments_invalid",
  "action_failed_retryable",
  "action_failed_final",
  "action_timed_out",
  "action_cancelled",
  "target_stale",
  "transport_lost",
  "session_degraded",
] as const;
export const EXECUTION_MODES = ["nativeSemantic", "webSemantic", "coordinateFallback"] as const;
export const ACT_CHANNELS = ["dom", "uiTree", "coordinate"] as const;
export const VERIFY_CHANNELS = ["dom", "uiTree", "vision"] as const;
export const HUMAN_MODES = ["confirm", "judge", "provideInput", "repairWorld"] as const;
export const ELEMENT_STATES = ["present", "visible", "enabled", "absent"] as const;
export const VERBS = ["tap", "set_value", "clear", "wait_for", "find", "observe", "screenshot"] as const;

/** The root frame included. */
export const MAX_CALL_FRAMES = 8;

export type ErrorClass = (typeof ERROR_CLASSES)[number];
export type ElementState = (typeof ELEMENT_STATES)[number];
export type Verb = (typeof VERBS)[number];

/** A list or map that holds expressions is a call of `array` or `object` (key, value, key, value…). */
export type Expr = { lit: Json } | { ref: string } | { fn: string; args: Expr[] };
export type ExprMap = Record<string, Expr>;

export type FlowRef = { flowId: string; irHash: string };
export type ProviderRef = { name: string; version: string };

export type FlowIR = {
  irVersion: 1;
  flowId: string;
  irHash: string;
  /** No two providers of a flow offer the same action, so an action's name says which one runs it. */
  provider: ProviderRef | ProviderRef[];
  requiredFeatures: string[];
  lockfileDigest: string;
  params: ParamDecl[];
  outputs: OutputDecl[];
  body: Step[];
  handlers?: HandlerBinding[];
  verdictPolicy: "standard" | "strict";
  sourceMap: SourceMapEntry[];
  /** The direct callees, repair flows included, by flow id. */
  subflows: Record<string, FlowRef>;
};

export type ParamDecl = { name: string; schema: JsonSchema; required: boolean; default?: Json };
type OutputDecl = { name: string; schema: JsonSchema; from: Expr };

export type Step = ActionStep | AssertStep | CallStep | HumanStep | IfStep | ForeachStep | LetStep;

export type StepBase = {
  stepId: string;
  effectHash: string;
  judgeHash: string;
  checkpoint: boolean;
  preflight?: Assertion[];
  retry?: RetryPolicy;
  timeoutMs?: number;
  handlers?: HandlerBinding[];
};

export type ActionStep = StepBase & {
  kind: "action";
  verb?: Verb | "invoke";
  effect: "mutating" | "readonly";
  idempotent: boolean;
  binding: { attempts: BoundAttempt[] };
  assertions: Assertion[];
  /** Projects the provider's output, which these expressions read as the step's own. Absent: the output as it is. */
  outputs?: ExprMap;
  outputSchema?: JsonSchema;
  /** In neither step hash, so that a probe can be added to a run that is already in doubt. */
  reconcile?: ReconcileProbe;
};

export type BoundAttempt = {
  channel: ActChannel;
  actionName: string;
  args: ExprMap;
  requiresFeature?: string;
  acceptExecutionModes: ExecutionMode[];
  protection: "standard";
};

/**
 * A read-only action that tells what became of a mutation in doubt. Its arguments may read `probe.key`, the
 * mutation's idempotency key, and its expressions `probe.output` too. Unless exactly one condition is true, the
 * doubt remains.
 */
export type ReconcileProbe = {
  attempt: BoundAttempt;
  completed: Expr;
  neverDispatched?: Expr;
  /** The step's output when it is found to have completed. Absent: null. */
  output?: Expr;
  /** How long a request may still land after its sender is gone. Absent: the kernel's default. */
  afterMs?: number;
};

export type AssertStep = StepBase & {
  kind: "assert";
  observe: "fresh" | { fromStep: string; which: "after" | "before" };
  assertions: Assertion[];
};

export type CallStep = StepBase & { kind: "call"; flowRef: FlowRef; inputs: ExprMap };

export type HumanStep = StepBase & {
  kind: "human";
  mode: HumanMode;
  prompt: string;
  presents: Expr[];
  decisions?: string[];
  outputSchema?: JsonSchema;
  timeoutMs: number;
  onTimeout: "unknown";
};

type IfStep = StepBase & { kind: "if"; cond: Expr; then: Step[]; else?: Step[] };
type ForeachStep = StepBase & { kind: "foreach"; items: Expr; as: string; body: Step[] };

/** A binding cannot read another binding of the same step. */
type LetStep = StepBase & { kind: "let"; bindings: ExprMap };

export type Assertion = {
  assertId: string;
  predicate: Predicate;
  /** Empty for an `expr` predicate. */
  verifyVia: VerifyChannel[];
  /** Present exactly when the chain of an element predicate ends in vision. */
  visionPrompt?: string;
  onMissingInput: "unknown";
};

export type Predicate =
  | { type: "elementState"; selector: Selector; state: ElementState }
  | { type: "elementText"; selector: Selector; match: TextMatch }
  | { type: "expr"; expr: Expr }
  | { type: "visual"; prompt: string; region?: Rect };

export type Selector = {
  context?: { contextKind: "native" | "web"; contextId?: string };
  role?: string;
  name?: string;
  identifier?: string;
  text?: TextMatch;
  value?: string;
  css?: string;
};

export type TextMatch = { value: string; mode: "exact" | "contains"; caseSensitive: boolean };
export type Rect = { x: number; y: number; width: number; height: number };

export type RetryPolicy = {
  maxAttempts: number;
  backoffMs: number | { initial: number; factor: number; max: number };
  retryOn: ErrorClass[];
};

export type HandlerBinding = {
  hook: HandlerHook;
  errorClasses?: ErrorClass[];
  action: HandlerAction;
  maxTriggers: number;
};

export type HandlerAction =
  | { kind: "retry"; policy: RetryPolicy }
  | { kind: "continue" }
  | { kind: "escalate"; human: HumanStep }
  | { kind: "abort" }
  | { kind: "repair"; flowRef: FlowRef };

export type SourceSpan = { startLine: number; startCol: number; endLine: number; endCol: number };

export type SourceMapEntry = {
  /** A JSON Pointer into the IR. */
  irPath: string;
  file: string;
  span: SourceSpan;
  origin?: { macro: string; file: string; span: SourceSpan }[];
};

/** A flow with every flow that it calls, directly or not. */
export type FlowBundle = { root: FlowIR; subflows: FlowIR[] };
