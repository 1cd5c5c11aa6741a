import type { AgentEvent } from "../../../src/log/agent/events.ts";
import type { Json } from "../../../src/log/json/value.ts";
import { count, inWords, oneLine } from "../format.ts";
import { describeChild, describeModelCall, describeToolCall, payloadIn } from "./describe-call.ts";
import type { RowView } from "./row.ts";

export function describeAgentRow({ kind, payload }: AgentEvent, later: AgentEvent[]): RowView {
  const isOpen = later.length === 0;
  switch (kind) {
    case "RunStarted":
    case "GraphRunStarted": {
      const values = { Input: payload.input, "Forked from": payload.forked_from };
      return { icon: "play", tone: "neutral", title: "Started", summary: oneLine(payload.input), values };
    }
    case "ModelCallRequested":
      return describeModelCall(later);
    case "ToolCallRequested":
      return describeToolCall(payload, later);
    case "ChildStarted":
      return describeChild("Child run", payload.child_run, payloadIn(later, "ChildEnded"));
    case "MapIterationStarted":
      return describeChild(
        `${payload.node} item ${payload.index}`,
        payload.child_run,
        payloadIn(later, "MapIterationJoined"),
      );
    case "Suspended": {
      const title = payload.approval ? `Approval of ${payload.approval.tool}` : "Question";
      return describeRequest(title, payload.reason, later, payload.approval?.input);
    }
    case "BudgetExceeded": {
      const summary = `${payload.budget.kind}: ${+payload.observed.toFixed(4)} ${payload.scope ? "needed, with a limit" : "used"} of ${payload.budget.limit}`;
      return { ...describeRequest("Budget exceeded", summary, later), icon: "budget" };
    }
    case "TimerStarted":
      return { icon: "clock", tone: "info", title: "Timer", summary: `until ${payload.until}`, isOpen, isWait: true };
    case "SignalAwaited": {
      const value = payloadIn(later, "SignalReceived")?.value;
      const summary = payloadIn(later, "TimerFired") ? "timed out" : oneLine(value);
      return {
        icon: "signal",
        tone: "info",
        title: `Signal ${payload.name}`,
        summary,
        isOpen,
        isWait: true,
        values: { Value: value },
      };
    }
    case "NodeEntered":
      return { icon: "graph", tone: "info", title: `Node ${payload.node}`, isOpen };
    case "NodeSkipped":
      return { icon: "dash", tone: "neutral", title: `Skipped ${payload.node}`, summary: payload.reason };
    case "BranchTaken":
      return { icon: "branch", tone: "info", title: `${payload.node} took ${payload.case}` };
    case "MapFannedOut": {
      const summary = Array.isArray(payload.items) ? count(payload.items.length, "item") : undefined;
      return {
        icon: "map",
        tone: "info",
        title: `${payload.node} fanned out`,
        summary,
        values: { Items: payload.items },
      };
    }
    case "FoldIterationStarted":
      return { icon: "fold", tone: "info", title: `${payload.node} pass ${payload.index}`, isOpen };
    case "FoldConverged":
      return {
        icon: "fold",
        tone: "good",
        title: `${payload.node} chose pass ${payload.winner_index}`,
        summary: payload.reason,
      };
    case "RunCompleted":
      return {
        icon: "check",
        tone: "good",
        title: "Completed",
        summary: oneLine(payload.output),
        values: { Output: payload.output },
      };
    case "RunFailed":
      return { icon: "cross", tone: "bad", title: "Failed", summary: payload.error, values: { Error: payload.error } };
    case "RunCancelled":
    case "RunAbandoned":
    case "CancelRequested":
      return {
        icon: "stop",
        tone: "neutral",
        title: inWords(kind),
        summary: payload.reason,
        values: { Details: payload },
      };
    case "NowObserved":
      return { icon: "dot", tone: "neutral", title: "Read the clock", summary: payload.now };
    default:
      return {
        icon: "dot",
        tone: "neutral",
        title: inWords(kind),
        summary: oneLine(payload as Json),
        values: { Details: payload },
      };
  }
}

function describeRequest(title: string, reason: string, later: AgentEvent[], proposed?: Json): RowView {
  const answer = payloadIn(later, "Resumed");
  const view = { icon: "person", tone: "warn", title, isWait: true, isOpen: later.length === 0 } as const;
  return {
    ...view,
    summary: answer ? `${answer.actor ?? "Someone"} answered ${oneLine(answer.input)}` : reason,
    ...(!answer && { flag: { label: view.isOpen ? "Waiting" : "Timed out", tone: "warn" } }),
    facts: { "Answered by": answer?.actor },
    values: { Asked: reason, "Proposed input": proposed, Answer: answer?.input },
  };
}
