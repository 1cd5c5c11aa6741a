import { AGENT_SCHEMA_VERSION, type AgentEnvelope, type AgentEvent, isHeadEvent, isTerminalEvent } from "./events.ts";

export interface AppendViolation {
  rule:
    | "BadSchemaVersion"
    | "NonContiguousSeq"
    | "ExpectedRunStarted"
    | "RunIdMismatch"
    | "DuplicateRunStarted"
    | "AfterTerminal"
    | "ExpectedCompletion"
    | "MiscorrelatedCompletion"
    | "UncorrelatedCompletion"
    | "IntentSeqMismatch";
  message: string;
}

export interface AppendRules {
  /**
   * `sequential`, the default: a completion directly follows its intent. `concurrent`: other events may come between,
   * as in the logs that Keelson writes. `unchecked`: only the frame counts, which is all that reading a log needs.
   */
  calls?: "sequential" | "concurrent" | "unchecked";
}

interface CallEvent {
  role: "intent" | "completion";
  family: "model" | "tool";
  seq: number;
}

/** Decides, in constant time, whether an envelope may come next in a log. */
export class AppendValidator {
  readonly #calls: AppendRules["calls"];
  readonly #open = new Map<number, CallEvent["family"]>();
  #runId: string | undefined;
  #nextSeq = 0;
  #ended = false;

  constructor(rules: AppendRules = {}) {
    this.#calls = rules.calls;
  }

  /** The first rule that the envelope breaks. If there is none, the envelope counts as appended. */
  append(envelope: AgentEnvelope): AppendViolation | undefined {
    const call = callEvent(envelope.event);
    const violation = this.#checkPlace(envelope) ?? this.#checkCall(envelope, call);
    if (violation) return violation;
    this.#runId = envelope.run_id;
    this.#nextSeq++;
    this.#ended = isTerminalEvent(envelope.event);
    if (call?.role === "intent") this.#open.set(call.seq, call.family);
    else if (call) this.#open.delete(call.seq);
    return undefined;
  }

  #checkPlace({ run_id, seq, schema_version, event }: AgentEnvelope): AppendViolation | undefined {
    if (schema_version !== AGENT_SCHEMA_VERSION) {
      return broken("BadSchemaVersion", `schema_version is ${schema_version}, not ${AGENT_SCHEMA_VERSION}`);
    }
    if (seq !== this.#nextSeq) return broken("NonContiguousSeq", `seq is ${seq} where ${this.#nextSeq} comes next`);
    if (this.#runId === undefined) {
      if (isHeadEvent(event)) return undefined;
      return broken("ExpectedRunStarted", `a log starts with RunStarted or GraphRunStarted, not ${event.kind}`);
    }
    if (run_id !== this.#runId) return broken("RunIdMismatch", `run_id is ${run_id} in the log of ${this.#runId}`);
    if (isHeadEvent(event)) return broken("DuplicateRunStarted", "the run has already started");
    return this.#ended ? broken("AfterTerminal", `${event.kind} comes after the end of the run`) : undefined;
  }

  #checkCall({ seq, event }: AgentEnvelope, call: CallEvent | undefined): AppendViolation | undefined {
    if (this.#calls === "unchecked") return undefined;
    const [awaited] = this.#calls === "concurrent" ? [] : this.#open;
    if (awaited) {
      const [intentSeq, family] = awaited;
      if (call?.role !== "completion" || call.family !== family) {
        return broken("ExpectedCompletion", `${event.kind} comes before the ${family} call at ${intentSeq} completes`);
      }
      if (call.seq === intentSeq) return undefined;
      return broken("MiscorrelatedCompletion", `${event.kind} names ${call.seq}, but the open call is ${intentSeq}`);
    }
    if (call?.role === "completion" && this.#open.get(call.seq) !== call.family) {
      return broken("UncorrelatedCompletion", `${event.kind} names ${call.seq}, which is no open ${call.family} call`);
    }
    if (call?.role === "intent" && call.seq !== seq) {
      return broken("IntentSeqMismatch", `${event.kind} at ${seq} gives its position as ${call.seq}`);
    }
    return undefined;
  }
}

function broken(rule: AppendViolation["rule"], message: string): AppendViolation {
  return { rule, message };
}

function callEvent({ kind, payload }: AgentEvent): CallEvent | undefined {
  switch (kind) {
    case "ModelCallRequested":
      return { role: "intent", family: "model", seq: payload.seq };
    case "ToolCallRequested":
      return { role: "intent", family: "tool", seq: payload.seq };
    case "ModelCallCompleted":
    case "ModelCallFailed":
      return { role: "completion", family: "model", seq: payload.seq };
    case "ToolCallCompleted":
      return { role: "completion", family: "tool", seq: payload.seq };
    default:
      return undefined;
  }
}
