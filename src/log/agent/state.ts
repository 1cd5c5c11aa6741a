import { float } from "../json/number.ts";
import type { Json } from "../json/value.ts";
import { stringifyExact } from "../json/write.ts";
import type { AgentEnvelope, AgentEvent, BudgetLimit, PayloadOf, TokenUsage } from "./events.ts";

export type AgentStatus =
  | { kind: "NotStarted" | "Running" | "AwaitingModel" | "AwaitingTool" | "NeedsReconciliation" }
  | { kind: "Suspended"; reason: string; input_schema: Json }
  | { kind: "BudgetExceeded"; budget: BudgetLimit; observed: number }
  | { kind: "Completed"; output: Json }
  | { kind: "Failed"; error: string }
  | ({ kind: "Abandoned" } & PayloadOf<"RunAbandoned">)
  | { kind: "Cancelled"; reason?: string };

export type PendingCall =
  | { kind: "Model"; seq: number; request_hash: string }
  | {
      kind: "Tool";
      seq: number;
      tool: string;
      input: Json;
      effect: PayloadOf<"ToolCallRequested">["effect"];
      idempotency_key?: string;
    };

export interface AgentState {
  status: AgentStatus;
  next_seq: number;
  usage: TokenUsage;
  /** The latest call that is still open. */
  pending_call?: PendingCall;
  /** All of them, oldest first. Present only when there are several. */
  pending_calls?: PendingCall[];
}

/** The state fold, one event at a time. It validates nothing, and a state that it has handed out never changes. */
export class AgentFold {
  /** Undefined while the run is working: the status then follows from what is open. */
  #status: AgentStatus | undefined = { kind: "NotStarted" };
  #nextSeq = 0;
  #usage: TokenUsage = { input_tokens: 0, output_tokens: 0 };
  readonly #calls = new Map<number, PendingCall>();
  readonly #questions = new Map<number, AgentStatus>();
  /** A question from before this position was passed by, and does not decide the status. */
  #questionsFrom = 0;

  apply({ seq, event }: AgentEnvelope): void {
    this.#nextSeq = Number(seq) + 1;
    switch (event.kind) {
      case "RunStarted":
      case "GraphRunStarted":
        this.#status = undefined;
        break;
      case "ModelCallRequested":
        this.#open({ kind: "Model", seq: event.payload.seq, request_hash: event.payload.request_hash });
        break;
      case "ToolCallRequested":
        this.#open(pendingTool(event.payload));
        break;
      case "ModelCallCompleted":
      case "ModelCallFailed":
        this.#charge(event.payload.usage);
        this.#close(event.payload.seq);
        break;
      case "ToolCallCompleted":
        this.#close(event.payload.seq);
        break;
      case "AttemptFailed":
        this.#charge(event.payload.usage);
        break;
      case "Resumed":
        this.#answer(event.payload.seq);
        break;
      case "TimerFired":
        if (this.#questions.has(event.payload.seq)) this.#answer(event.payload.seq);
        break;
      default:
        this.#rest(seq, restingStatus(event));
    }
  }

  state(): AgentState {
    const calls = [...this.#calls.values()];
    return {
      status: this.#status ?? this.#workingStatus(calls),
      next_seq: this.#nextSeq,
      usage: this.#usage,
      ...(calls.length > 0 && { pending_call: calls.at(-1) }),
      ...(calls.length > 1 && { pending_calls: calls }),
    };
  }

  #open(call: PendingCall): void {
    if (this.#calls.size === 0) this.#questionsFrom = this.#nextSeq;
    this.#calls.set(call.seq, call);
    this.#status = undefined;
  }

  #close(seq: number): void {
    // With one call open, any completion closes it, whatever position it names.
    if (this.#calls.size === 1) this.#calls.clear();
    else this.#calls.delete(seq);
    this.#status = undefined;
  }

  #charge(usage: TokenUsage | undefined): void {
    if (usage === undefined) return;
    this.#usage = {
      input_tokens: this.#usage.input_tokens + usage.input_tokens,
      output_tokens: this.#usage.output_tokens + usage.output_tokens,
    };
  }

  #answer(seq: number | undefined): void {
    if (seq === undefined) this.#questions.clear();
    else this.#questions.delete(seq);
    this.#status = undefined;
  }

  #rest(seq: number, status: AgentStatus | undefined): void {
    if (status === undefined) return;
    this.#status = status;
    if (status.kind === "Suspended" || status.kind === "BudgetExceeded") this.#questions.set(seq, status);
  }

  #workingStatus(calls: PendingCall[]): AgentStatus {
    if (calls.some((call) => call.kind === "Tool" && call.effect === "write")) return { kind: "NeedsReconciliation" };
    if (calls.length > 0) return { kind: calls.at(-1)?.kind === "Model" ? "AwaitingModel" : "AwaitingTool" };
    const [seq = -1, question] = [...this.#questions].at(-1) ?? [];
    return question && seq >= this.#questionsFrom ? question : { kind: "Running" };
  }
}

export function foldAgentLog(log: Iterable<AgentEnvelope>): AgentState {
  const fold = new AgentFold();
  for (const envelope of log) fold.apply(envelope);
  return fold.state();
}

/** Compact JSON in wire form: budget figures are floats, and numbers from an imported log keep their digits. */
export function encodeAgentState(state: AgentState): string {
  const { status } = state;
  if (status.kind !== "BudgetExceeded") return stringifyExact(state);
  const budget = { kind: status.budget.kind, limit: float(status.budget.limit) };
  return stringifyExact({ ...state, status: { kind: status.kind, budget, observed: float(status.observed) } });
}

function pendingTool({ seq, tool, input, effect, idempotency_key }: PayloadOf<"ToolCallRequested">): PendingCall {
  return { kind: "Tool", seq, tool, input, effect, ...(typeof idempotency_key === "string" && { idempotency_key }) };
}

function restingStatus({ kind, payload }: AgentEvent): AgentStatus | undefined {
  switch (kind) {
    case "Suspended":
      return { kind, reason: payload.reason, input_schema: payload.input_schema };
    case "BudgetExceeded":
      return { kind, budget: payload.budget, observed: payload.observed };
    case "RunCompleted":
      return { kind: "Completed", output: payload.output };
    case "RunFailed":
      return { kind: "Failed", error: payload.error };
    case "RunAbandoned":
      return { kind: "Abandoned", ...payload };
    case "RunCancelled":
      return { kind: "Cancelled", ...payload };
    default:
      return undefined;
  }
}
