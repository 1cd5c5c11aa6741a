import { KeelsonError } from "../errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../json/value.ts";
import type {
  ActChannel,
  ActionOutcome,
  AssertionOutcomeRecord,
  CallFrame,
  EventCursor,
  EvidenceRef,
  FlowEvent,
  FlowPayload,
  HumanMode,
  HumanPurpose,
  Iteration,
  ObservationRecord,
  RunPath,
  StepState,
  Verdict,
} from "./events.ts";
import { formatRunPath, instanceOf } from "./run-path.ts";

type AttemptRecord = {
  callId: string;
  outcome: ActionOutcome;
  chainIndex?: number;
  channel?: ActChannel;
  actionName?: string;
};

export type StepRecord = {
  runPath: RunPath;
  stepId: string;
  effectHash: string;
  judgeHash: string;
  attempts: AttemptRecord[];
  resolvedInputs: Json;
  output?: Json;
  observations: ObservationRecord[];
  evidence: EvidenceRef[];
  assertionOutcomes: AssertionOutcomeRecord[];
  verdict?: Verdict;
};

type Binding = { deviceId: string; sessionLineage: string[]; eventCursor?: EventCursor };

type PendingHuman = {
  runPath: RunPath;
  requestId: string;
  purpose: HumanPurpose;
  mode?: HumanMode;
  prompt: string;
  deadlineAtMs?: number;
};

export type Checkpoint = {
  runId: string;
  status: "running" | "suspended" | "awaitingHuman" | "finished";
  irHash: string;
  lockfileDigest: string;
  paramsSnapshot: JsonObject;
  binding: Binding;
  completed: StepRecord[];
  frames: CallFrame[];
  frontier: { runPath: RunPath; state: StepState; pendingIntent?: { callId: string; argsSnapshot: Json } };
  humanPending?: PendingHuman;
};

/** What is fixed about a run and not in its events. */
export interface RunMetadata {
  /** Default: the flow that the first event's path names. */
  flowId?: string;
  /** Default: the device "default", with no session yet. */
  binding?: Binding;
}

/**
 * The state of a flow run after these events, or undefined when there are none. Throws `malformed_log` at the first
 * event that cannot follow the ones before it.
 */
export function foldCheckpoint(events: Iterable<FlowEvent>, metadata?: RunMetadata): Checkpoint | undefined {
  const fold = new CheckpointFold(metadata);
  for (const event of events) fold.apply(event);
  return fold.view();
}

type OpenSpan = { record: StepRecord; instance: string; frameDepth: number; slots: Map<string, Slot> };
type Slot = Pick<AttemptRecord, "chainIndex" | "channel" | "actionName">;
type OpenFrame = { frame: CallFrame; instance: string };

/** The fold, one event at a time. An event costs the same however long the log is, and a view never changes later. */
export class CheckpointFold {
  readonly #metadata: RunMetadata;
  #head: Omit<Checkpoint, "completed" | "frames"> | undefined;
  #seq = 0;
  readonly #spans: OpenSpan[] = [];
  readonly #frames: OpenFrame[] = [];
  readonly #completed: StepRecord[] = [];
  readonly #latestRecord = new Map<string, number>();

  constructor(metadata: RunMetadata = {}) {
    this.#metadata = metadata;
  }

  view(): Checkpoint | undefined {
    if (!this.#head) return undefined;
    const frames = this.#frames.map(({ frame }, index) => ({ ...frame, iterStack: this.#iterations(index + 1) }));
    return { ...this.#head, completed: [...this.#completed], frames };
  }

  apply(event: FlowEvent): void {
    if (event.seq <= this.#seq) throw damaged(event, `does not come after event ${this.#seq}`);
    if (event.payload.type === "runStarted") this.#start(event, event.payload);
    else if (!this.#head) throw damaged(event, "comes before runStarted");
    else if (event.runId !== this.#head.runId) throw damaged(event, `is not of run ${this.#head.runId}`);
    else this.#advance(this.#head, event, event.payload);
    this.#seq = event.seq;
  }

  #start(event: FlowEvent, { irHash, lockfileDigest, paramsSnapshot }: FlowPayload<"runStarted">): void {
    if (this.#head) throw damaged(event, "starts the run a second time");
    const root = event.runPath[0];
    const { flowId = root?.kind === "flow" ? root.flowId : "", binding } = this.#metadata;
    const frame = { flowId, irHash, inputsSnapshot: paramsSnapshot, vars: {}, iterStack: [], nextIndex: 0 };
    this.#frames.push({ frame, instance: flowId });
    this.#head = {
      runId: event.runId,
      status: "running",
      irHash,
      lockfileDigest,
      paramsSnapshot,
      binding: binding ?? { deviceId: "default", sessionLineage: [] },
      frontier: { runPath: event.runPath, state: "pending" },
    };
  }

  #advance(head: Head, event: FlowEvent, payload: Exclude<FlowPayload, { type: "runStarted" }>): void {
    const moveTo = (state: StepState): void => {
      head.frontier = { ...head.frontier, runPath: event.runPath, state };
    };
    switch (payload.type) {
      case "stepEntered":
        this.#enter(event, payload);
        moveTo("ready");
        break;
      case "preflightProbed":
        if (payload.outcomes.length === 0) break;
        moveTo(payload.outcomes.every(({ result }) => result === "pass") ? "probing" : "drifted");
        break;
      case "actionIntent": {
        const { type, callId, argsSnapshot, ...slot } = payload;
        this.#spans.at(-1)?.slots.set(callId, slot);
        head.frontier = { runPath: event.runPath, state: "acting", pendingIntent: { callId, argsSnapshot } };
        break;
      }
      case "actionSettled": {
        const { record, slots } = this.#innermost(event);
        record.attempts.push({ callId: payload.callId, outcome: payload.outcome, ...slots.get(payload.callId) });
        moveTo("settling");
        if (head.frontier.pendingIntent?.callId === payload.callId) delete head.frontier.pendingIntent;
        break;
      }
      case "observationRecorded": {
        const { record } = this.#innermost(event);
        record.observations.push(payload.observation);
        record.evidence = mergeEvidence(record.evidence, [
          payload.observation.screenshot,
          payload.observation.uiSnapshot,
        ]);
        moveTo("observing");
        break;
      }
      case "assertionEvaluated":
        this.#innermost(event).record.assertionOutcomes.push(payload.outcome);
        moveTo("asserting");
        break;
      case "verdictRecorded":
        if (!this.#judge(event, payload)) break;
        moveTo("judged");
        this.#closeRequest(head, event);
        break;
      case "stepExited":
        this.#exit(event, payload);
        head.frontier = { runPath: event.runPath, state: payload.state };
        this.#closeRequest(head, event);
        break;
      case "callFramePushed":
        this.#push(event, payload);
        break;
      case "callFramePopped":
        this.#pop(event, payload);
        break;
      case "handlerTriggered":
        break;
      case "humanRequested": {
        const { type, presents, decisions, outputSchema, ...pending } = payload;
        head.humanPending = { runPath: event.runPath, ...pending };
        head.status = "awaitingHuman";
        moveTo("awaitingHuman");
        break;
      }
      case "humanResponded":
        if (head.humanPending?.requestId !== payload.requestId) throw damaged(event, "answers no open request");
        if (leavesGateOpen(payload)) break;
        delete head.humanPending;
        head.status = "running";
        break;
      case "runSuspended":
        head.status = head.humanPending ? "awaitingHuman" : "suspended";
        break;
      case "runResumed":
        this.#resume(head, event, payload);
        break;
      case "runFinished":
        delete head.humanPending;
        head.status = "finished";
    }
  }

  #innermost(event: FlowEvent): OpenSpan {
    const span = this.#spans.at(-1);
    if (!span) throw damaged(event, "is outside any step");
    return span;
  }

  #enter({ runPath }: FlowEvent, { type, ...entered }: FlowPayload<"stepEntered">): void {
    const record = { runPath, ...entered, attempts: [], observations: [], evidence: [], assertionOutcomes: [] };
    this.#spans.push({ record, instance: instanceOf(runPath), frameDepth: this.#frames.length, slots: new Map() });
  }

  /** True when the verdict is of an open step. A finished record is replaced, since earlier views hold it. */
  #judge(event: FlowEvent, { verdict, localized = [] }: FlowPayload<"verdictRecorded">): boolean {
    const instance = instanceOf(event.runPath);
    const span = this.#spans.findLast((open) => open.instance === instance);
    const index = this.#latestRecord.get(instance) ?? -1;
    const record = span?.record ?? this.#completed[index];
    if (!record) throw damaged(event, "judges a step that was never entered");
    const judged = { ...record, verdict, evidence: mergeEvidence(record.evidence, localized) };
    if (span) span.record = judged;
    else this.#completed[index] = judged;
    return span !== undefined;
  }

  #exit(event: FlowEvent, { output, localized = [] }: FlowPayload<"stepExited">): void {
    const { record, instance } = this.#innermost(event);
    this.#spans.pop();
    if (output !== undefined) record.output = output;
    record.evidence = mergeEvidence(record.evidence, localized);
    this.#latestRecord.set(instance, this.#completed.push(record) - 1);
    const top = this.#frames.at(-1);
    const parent = instanceOf(record.runPath.slice(0, -1));
    if (top?.instance === parent) top.frame = { ...top.frame, nextIndex: top.frame.nextIndex + 1 };
  }

  #push(event: FlowEvent, { frame, rebase }: FlowPayload<"callFramePushed">): void {
    const instance = instanceOf(event.runPath);
    if (!rebase) {
      this.#frames.push({ frame, instance });
      return;
    }
    const open = this.#frames.findLast((candidate) => candidate.instance === instance);
    if (!open) throw damaged(event, "rebases a frame that is not open");
    open.frame = { ...open.frame, irHash: frame.irHash };
  }

  #pop(event: FlowEvent, { outputs }: FlowPayload<"callFramePopped">): void {
    if (this.#frames.length === 1) throw damaged(event, "pops the root frame");
    const isRepair = this.#frames.pop()?.frame.callStepId === undefined;
    const span = this.#spans.at(-1);
    if (!span || isRepair) return;
    if (outputs === undefined) delete span.record.output;
    else span.record.output = outputs;
  }

  #resume(head: Head, { runPath: [root] }: FlowEvent, payload: FlowPayload<"runResumed">): void {
    head.status = "running";
    head.lockfileDigest = payload.lockfileDigest ?? head.lockfileDigest;
    const [bottom] = this.#frames;
    if (root?.kind === "flow" && bottom) {
      head.irHash = root.irHash;
      bottom.frame = { ...bottom.frame, irHash: root.irHash };
    }
    const { eventCursor } = payload;
    if (!eventCursor) return;
    const lineage = head.binding.sessionLineage;
    const sessionLineage = lineage.at(-1) === eventCursor.sessionId ? lineage : [...lineage, eventCursor.sessionId];
    head.binding = { ...head.binding, sessionLineage, eventCursor };
  }

  /** A step that moves on without its answer (a timeout, an edit) no longer needs one. */
  #closeRequest(head: Head, event: FlowEvent): void {
    if (!head.humanPending) return;
    if (!`${instanceOf(head.humanPending.runPath)}/`.startsWith(`${instanceOf(event.runPath)}/`)) return;
    delete head.humanPending;
    if (head.status === "awaitingHuman") head.status = "running";
  }

  /** A round shows in the path of the step that is open inside it. */
  #iterations(frameDepth: number): Iteration[] {
    return this.#spans.flatMap(({ record, frameDepth: depth }, index) => {
      const round = this.#spans[index + 1]?.record.runPath[record.runPath.length];
      if (depth !== frameDepth || round?.kind !== "iteration" || !isJsonObject(record.resolvedInputs)) return [];
      const { kind, ...position } = round;
      return [{ as: String(record.resolvedInputs.as), ...position }];
    });
  }
}

type Head = Omit<Checkpoint, "completed" | "frames">;

/** A gate's `suspend` is not a final answer. */
export function leavesGateOpen({ purpose, response }: FlowPayload<"humanResponded">): boolean {
  return purpose === "supervision" && isJsonObject(response) && response.decision === "suspend";
}

function mergeEvidence(known: EvidenceRef[], added: (EvidenceRef | undefined)[]): EvidenceRef[] {
  if (added.length === 0) return known;
  const byKey = new Map<string, EvidenceRef>();
  for (const ref of [...known, ...added]) if (ref) byKey.set(`${ref.sha256} ${ref.asset.id}`, ref);
  return [...byKey.values()];
}

function damaged({ runId, seq, runPath, payload }: FlowEvent, fault: string): KeelsonError {
  const place = runPath.length > 0 ? ` at ${formatRunPath(runPath)}` : "";
  return new KeelsonError("malformed_log", {
    message: `Event ${seq} of run ${runId} (${payload.type}${place}) ${fault}.`,
    hint: "The log is incomplete, out of order or mixed with another. Export it again from its source.",
    details: { runId, seq },
  });
}
