import type { Request, RunResult, Summarizer, Summary } from "../kernel/vocabulary.ts";
import type { AgentEvent, EventOf } from "../log/agent/events.ts";
import { formatTime } from "../log/agent/time.ts";
import type { Status } from "../store/rows.ts";
import type { Spend } from "./call.ts";
import { applyNote, type CallState, firstAttempt } from "./call-state.ts";
import type { AgentEntry } from "./recording.ts";
import { doubtFor, type OpenWrite, requestFor } from "./requests.ts";
import { roleOf, subjectOf } from "./roles.ts";
import { SignalBuffer } from "./signal-buffer.ts";

interface OpenCall {
  intent: EventOf<"ToolCallRequested" | "ModelCallRequested">;
  state: CallState;
  place: number;
}

const LONGEST_REASON = 500;

/** Folds an agent log into what is open: calls, waits, children and requests. */
export class AgentSummarizer implements Summarizer<AgentEvent> {
  progress = 0;
  private readonly calls = new Map<unknown, OpenCall>();
  private readonly requests = new Map<unknown, Request>();
  /** What each open wait is for, in words. A cancel closes these, but not children. */
  private readonly waits = new Map<unknown, { reason: string; withdraw?: () => void }>();
  private readonly children = new Map<unknown, { reason: string; left: number }>();
  private readonly signals = new SignalBuffer();
  private places = 0;
  private tokens = 0;
  private costUsd = 0;
  private ending: (RunResult & { reason?: string }) | undefined;

  apply(entry: AgentEntry): boolean {
    const { event, position } = entry;
    const role = roleOf(event);
    if (role === "outcome") this.progress++;
    if (role === "note") return this.applyNote(entry);
    if (event.kind === "ToolCallRequested" || event.kind === "ChildStarted") this.places++;
    switch (event.kind) {
      case "ToolCallRequested":
      case "ModelCallRequested":
        this.calls.set(position, { intent: event, state: firstAttempt(entry), place: this.places - 1 });
        return false;
      case "ToolCallCompleted":
        return this.closeCall(event.payload.seq);
      case "ModelCallCompleted":
      case "ModelCallFailed":
        this.closeCall(event.payload.seq);
        this.charge(event.payload);
        return true;
      case "Suspended":
      case "BudgetExceeded":
        this.requests.set(position, requestFor(event, position));
        return true;
      case "Resumed":
        // A log from elsewhere names no request, and has only one open.
        if (event.payload.seq === undefined) this.requests.clear();
        this.requests.delete(event.payload.seq);
        return true;
      case "CancelRequested":
        for (const position of [...this.waits.keys()]) this.closeWait(position);
        this.requests.clear();
        return true;
      default:
        return role === "end" ? this.end(event) : this.applyWait(entry);
    }
  }

  summary(held: boolean): Summary {
    const { tokens, costUsd, ending } = this;
    if (ending) {
      // These let the inbox find an abandoned run that other runs may be waiting on.
      const keyed = this.writesInDoubt().filter(({ intent }) => intent.payload.idempotency_key !== null);
      const requests = keyed.map((write) => doubtFor(write, ""));
      return { status: ending.status, reason: ending.reason?.slice(0, LONGEST_REASON), requests, tokens, costUsd };
    }
    const requests = [...this.doubts(held), ...this.requests.values()];
    const [status, reason] = this.standing(requests);
    return { status, reason: held && status === "queued" ? undefined : reason, requests, tokens, costUsd };
  }

  result(): RunResult | undefined {
    return this.ending && { status: this.ending.status, output: this.ending.output, error: this.ending.error };
  }

  abandon(reason: string | undefined): AgentEvent[] {
    const writes = this.writesInDoubt().map(({ intent }) => ({ seq: intent.payload.seq, tool: intent.payload.tool }));
    const unresolved_writes = writes.length > 1 ? writes : undefined;
    return [{ kind: "RunAbandoned", payload: { reason, unresolved_write: writes[0], unresolved_writes } }];
  }

  cancel({ reason, actor }: { reason?: string; actor?: string }): AgentEvent[] {
    return [
      { kind: "CancelRequested", payload: { reason, actor } },
      { kind: "RunCancelled", payload: { reason } },
    ];
  }

  /** The writes whose latest attempt has no known end. After an abandon they stay so. */
  writesInDoubt(): OpenWrite[] {
    return [...this.calls.values()].flatMap(({ intent, state, place }) =>
      intent.kind === "ToolCallRequested" && intent.payload.effect === "write" && state.phase !== "unsent"
        ? [{ intent, state, place }]
        : [],
    );
  }

  private doubts(held: boolean): Request[] {
    return this.writesInDoubt().flatMap((write) => {
      const { state } = write;
      const note = state.note?.event;
      if (state.probeAtMs !== undefined || (held && note?.kind !== "CallInDoubt")) return [];
      const why = note?.kind === "CallInDoubt" ? note.payload.reason : "its process stopped while it was in flight.";
      return [doubtFor(write, why)];
    });
  }

  private standing(requests: Request[]): [Status, string | undefined] {
    const first = (kind: Request["kind"]): Request | undefined => requests.find((request) => request.kind === kind);
    const [doubt, budget] = [first("doubt"), first("budget")];
    if (doubt) return ["needs_reconciliation", doubt.reason];
    if (budget) return ["budget_exceeded", budget.reason];
    if (requests[0]) return ["suspended", requests[0].reason];
    const calls = [...this.calls.values()];
    if (calls.some(({ state }) => state.phase === "sent")) return ["queued", undefined];
    const [wait] = this.waits.values();
    const [child] = this.children.values();
    const reason = (calls[0] && describeWait(calls[0])) ?? child?.reason ?? wait?.reason;
    return reason === undefined ? ["queued", undefined] : ["waiting", reason];
  }

  private applyNote(entry: AgentEntry): boolean {
    const { event, position } = entry;
    const call = this.calls.get(subjectOf(event));
    if (call) call.state = applyNote(call.state, entry);
    if (event.kind === "AttemptFailed") this.charge(event.payload);
    if (event.kind === "BudgetExceeded") this.requests.set(position, requestFor(event, position));
    return true;
  }

  /** Waits show only once the run has parked, so they leave a held run's summary as it is. */
  private applyWait({ event, position }: AgentEntry): boolean {
    if (event.kind === "TimerStarted") this.waits.set(position, { reason: `Sleeping until ${event.payload.until}.` });
    else if (event.kind === "SignalAwaited") {
      const wait: { reason: string; withdraw?: () => void } = {
        reason: `Waiting for the signal "${event.payload.name}".`,
      };
      this.waits.set(position, wait);
      wait.withdraw = this.signals.take(event.payload.name, () => this.waits.delete(position));
    } else if (event.kind === "SignalReceived") this.signals.receive(event.payload.name, null);
    else if (event.kind === "TimerFired") {
      this.closeWait(event.payload.seq);
      return this.requests.delete(event.payload.seq);
    } else if (event.kind === "ChildStarted") {
      this.children.set(position, { reason: `Waiting for the child run ${event.payload.child_run}.`, left: 1 });
    } else if (event.kind === "MapFannedOut" && Array.isArray(event.payload.items) && event.payload.items.length > 0) {
      const { node, items } = event.payload;
      this.children.set(node, { reason: `Waiting for the child runs of ${node}.`, left: items.length });
    } else if (event.kind === "ChildEnded" || event.kind === "MapIterationJoined") {
      const child = this.children.get(subjectOf(event));
      if (child && --child.left === 0) this.children.delete(subjectOf(event));
    }
    return false;
  }

  private closeWait(position: unknown): void {
    this.waits.get(position)?.withdraw?.();
    this.waits.delete(position);
  }

  private closeCall(seq: number): boolean {
    const note = this.calls.get(seq)?.state.note;
    this.calls.delete(seq);
    this.requests.delete(note?.position);
    return note !== undefined;
  }

  private charge({ usage, cost_usd }: Spend): void {
    this.tokens += usage ? Number(usage.input_tokens) + Number(usage.output_tokens) : 0;
    this.costUsd += Number(cost_usd ?? 0);
  }

  private end(event: AgentEvent): boolean {
    if (event.kind === "RunCompleted") this.ending = { status: "completed", output: event.payload.output };
    else if (event.kind === "RunFailed") {
      const { error, cause = { $keelson: "error", name: "Error", message: error } } = event.payload;
      this.ending = { status: "failed", error: cause, reason: error };
    } else if (event.kind === "RunCancelled") this.ending = { status: "cancelled", reason: event.payload.reason };
    else if (event.kind === "RunAbandoned") this.ending = { status: "abandoned", reason: event.payload.reason };
    return true;
  }
}

function describeWait({ intent, state }: OpenCall): string | undefined {
  const what = intent.kind === "ToolCallRequested" ? intent.payload.tool : "the model call";
  const note = state.note?.event;
  if (state.probeAtMs !== undefined) return `Probing the write ${what} again at ${formatTime(state.probeAtMs)}.`;
  if (state.retryAtMs !== undefined) return `Trying ${what} again at ${formatTime(state.retryAtMs)}.`;
  return note?.kind === "CallWaiting"
    ? `Waiting for ${note.payload.holder}, which holds what ${what} needs.`
    : undefined;
}
