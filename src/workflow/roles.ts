import { isDeepStrictEqual } from "node:util";
import type { AgentEvent, PayloadOf } from "../log/agent/events.ts";
import { compareCodePoints } from "../log/json/canonical.ts";
import { showWire } from "../log/value-codec-show.ts";

/**
 * A `command` is something that code asked for; replay matches it. An `outcome` is something that happened to the
 * code; replay delivers it. A `note` tracks the attempts of an open call, and code never sees it.
 */
export function roleOf(event: AgentEvent): "head" | "command" | "outcome" | "note" | "end" {
  switch (event.kind) {
    case "RunStarted":
    case "GraphRunStarted":
      return "head";
    case "ToolCallCompleted":
    case "ModelCallCompleted":
    case "ModelCallFailed":
    case "Resumed":
    case "TimerFired":
    case "SignalReceived":
    case "ChildEnded":
    case "MapIterationJoined":
    case "CancelRequested":
      return "outcome";
    case "AttemptFailed":
    case "AttemptStarted":
    case "CallInDoubt":
    case "CallWaiting":
      return "note";
    case "BudgetExceeded":
      return event.payload.call === undefined ? "command" : "note";
    case "RunCompleted":
    case "RunFailed":
    case "RunCancelled":
    case "RunAbandoned":
      return "end";
    default:
      return "command";
  }
}

/** The operation that an outcome or a note belongs to: the position of its command, or a map's node. */
export function subjectOf(event: AgentEvent): number | string | undefined {
  if (event.kind === "MapIterationJoined") return event.payload.node;
  if (event.kind === "BudgetExceeded") return event.payload.call;
  return "seq" in event.payload ? event.payload.seq : undefined;
}

/** What must be equal for a request to be the recorded one. Times, limits and ids come from the record instead. */
function essenceOf(event: AgentEvent): unknown {
  switch (event.kind) {
    case "ToolCallRequested":
      return [event.payload.tool, event.payload.effect, event.payload.idempotency_key, event.payload.input];
    case "ModelCallRequested":
      return event.payload.request_hash;
    case "NowObserved":
    case "RandomObserved":
    case "TimerStarted":
      return null;
    case "Suspended":
      return event.payload.approval ?? [event.payload.reason, event.payload.input_schema];
    case "SignalAwaited":
    case "ValueRecorded":
      return event.payload.name;
    case "ChildStarted":
      return [event.payload.definition, event.payload.input_hash];
    case "MapFannedOut":
      return [event.payload.node, event.payload.body_hash];
    case "MapIterationStarted":
      return [event.payload.node, event.payload.index];
    default:
      return Object.entries(event.payload)
        .filter(([, value]) => value !== undefined)
        .sort(([a], [b]) => compareCodePoints(a, b));
  }
}

export function isSameCommand(recorded: AgentEvent, requested: AgentEvent): boolean {
  return recorded.kind === requested.kind && isDeepStrictEqual(essenceOf(recorded), essenceOf(requested));
}

const LONGEST_VALUE = 200;

/** A command in a few words, for divergences and previews. */
export function describeCommand(event: AgentEvent): string {
  switch (event.kind) {
    case "ToolCallRequested":
      return describeCall(event.payload);
    case "ModelCallRequested":
      return `a model call with request ${event.payload.request_hash.slice(0, 19)}`;
    case "NowObserved":
      return "now()";
    case "RandomObserved":
      return "random()";
    case "TimerStarted":
      return "a sleep";
    case "Patched":
      return `patched("${event.payload.name}")`;
    case "NodeEntered":
      return `the node "${event.payload.node}"`;
    case "MapFannedOut":
      return `the map "${event.payload.node}" with body ${event.payload.body_hash?.slice(0, 19)}`;
    case "SignalAwaited":
      return `a wait for the signal "${event.payload.name}"`;
    case "Suspended": {
      const { approval, reason, input_schema } = event.payload;
      if (approval) return `approval of ${approval.tool}(${brief(showWire(approval.input))})`;
      return `the question "${brief(reason)}" with schema ${brief(JSON.stringify(input_schema))}`;
    }
    case "ChildStarted":
      return `a child run of ${event.payload.definition} with input ${event.payload.input_hash.slice(0, 19)}`;
    default:
      return `${event.kind} ${brief(JSON.stringify(event.payload))}`;
  }
}

function describeCall({ effect, tool, input }: PayloadOf<"ToolCallRequested">): string {
  return `${effect} ${tool}(${input === null ? "" : brief(showWire(input))})`;
}

function brief(text: string): string {
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
}
