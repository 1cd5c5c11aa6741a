import type {
  ActChannel,
  ActionError,
  ActionOutcome,
  AssertionOutcomeRecord,
  Disposition,
  EvidenceGap,
  EvidenceRef,
  HandlerHook,
  HumanMode,
  HumanPurpose,
  ObservationRecord,
  Verdict,
  VerdictStatus,
} from "../../log/flow/events.ts";
import type { Json, JsonObject } from "../../log/json/value.ts";

export const STEP_RESULTS = [
  "pass",
  "fail",
  "unknown",
  "unverified",
  "waiting",
  "open",
  "aborted",
  "blocked",
  "skipped",
  "removed",
  "done",
] as const;

/**
 * Besides a verdict: `unverified` acted and nothing judged it, `done` has nothing to judge (`if`, `foreach`, `let`),
 * `waiting` needs a person, `open` has not ended, and `removed` was edited out of the flow after it ran.
 */
export type StepResult = (typeof STEP_RESULTS)[number];

export type TryReport = {
  callId: string;
  actionName?: string;
  channel?: ActChannel;
  args: Json;
  /** Absent while nothing is known of the call's fate. */
  outcome?: ActionOutcome["outcome"];
  output?: Json;
  error?: ActionError;
};

export type QuestionReport = {
  requestId: string;
  purpose: HumanPurpose;
  mode?: HumanMode;
  prompt: string;
  presents: Json;
  deadlineAtMs?: number;
  response?: Json;
  actor?: string;
};

/** The latest execution of one step instance. */
export type StepReport = {
  /** The step's name across edits, such as `restock/each[2]/order`. */
  instance: string;
  /** The same with the hashes under which it ran. */
  path: string;
  stepId: string;
  /** The part of the instance below the enclosing step, such as `[2]/order`. */
  label: string;
  depth: number;
  result: StepResult;
  verdict?: Verdict;
  /** Earlier verdicts, oldest first. */
  superseded: Verdict[];
  /** More than 1 when an edit made it run again. */
  executions: number;
  startedAtMs: number;
  durationMs: number;
  effectHash: string;
  judgeHash: string;
  /** `file:line:column`, when the flow's IR is at hand. */
  source?: string;
  inputs: Json;
  output?: Json;
  preflight: AssertionOutcomeRecord[];
  tries: TryReport[];
  observations: ObservationRecord[];
  /** The latest outcome of each assertion. */
  assertions: AssertionOutcomeRecord[];
  evidence: EvidenceRef[];
  gaps: EvidenceGap[];
  handlers: { hook: HandlerHook; trigger: number; disposition?: Disposition }[];
  questions: QuestionReport[];
  remoteArchivalError?: string;
};

export type FlowReport = {
  runId: string;
  flowId: string;
  irHash: string;
  /** A verdict, or why there is none: nothing was judged, the run was ended early, or it is not over. */
  result: VerdictStatus | "unverified" | "aborted" | "cancelled" | "abandoned" | "waiting" | "suspended" | "running";
  verdict?: Verdict;
  /** Why the run is suspended or was ended. */
  reason?: string;
  params: JsonObject;
  outputs?: JsonObject;
  startedAtMs: number;
  durationMs: number;
  /** One more than the number of resumes. */
  segments: number;
  counts: Partial<Record<StepResult, number>>;
  /** Each step before those inside it. */
  steps: StepReport[];
  remoteArchivalError?: string;
};
