import type { AgentEvent } from "../log/agent/events.ts";
import { hasSucceeded, resultFromJson } from "./child.ts";
import type { AgentEntry } from "./recording.ts";
import { roleOf, subjectOf } from "./roles.ts";
import { readFailure } from "./tool-output.ts";

/**
 * The latest position, at or before `wanted`, from which a log can be forked. A fork copies the events below its
 * position, so no call or child may be open there: its outcome would belong to two runs.
 */
export function forkPointAt(history: readonly AgentEntry[], wanted: number): number {
  const outcomesOwed = new Map<unknown, number>();
  let point = 1;
  for (const { event, position } of history.slice(0, wanted)) {
    const role = roleOf(event);
    if (role === "end" || event.kind === "CancelRequested") break;
    const subject = subjectOf(event);
    const owed = role === "outcome" ? outcomesOwed.get(subject) : undefined;
    if (owed === 1) outcomesOwed.delete(subject);
    else if (owed !== undefined) outcomesOwed.set(subject, owed - 1);
    else if (workOpenedBy(event) > 0) {
      outcomesOwed.set(event.kind === "MapFannedOut" ? event.payload.node : position, workOpenedBy(event));
    }
    if (outcomesOwed.size === 0) point = position + 1;
  }
  return point;
}

function workOpenedBy({ kind, payload }: AgentEvent): number {
  if (kind === "MapFannedOut") return Array.isArray(payload.items) ? payload.items.length : 0;
  return kind === "ToolCallRequested" || kind === "ModelCallRequested" || kind === "ChildStarted" ? 1 : 0;
}

export interface ForkPoint {
  position: number;
  node?: string;
}

/** The fork that keeps the most of a log and none of it from `position` on, by its node if it starts at one. */
export function forkBefore(history: readonly AgentEntry[], position: number): ForkPoint {
  const point = forkPointAt(history, position);
  for (const entry of [history[point], history[point - 1]]) {
    if (entry?.event.kind === "NodeEntered") return { position: entry.position, node: entry.event.payload.node };
  }
  return { position: point };
}

/**
 * The fork that gives a failed run another try: from the call or child whose failure was the last thing that it
 * heard, else from the node that it failed in, else from its end.
 */
export function forkToRetry(history: readonly AgentEntry[]): ForkPoint {
  const last = history.findLast(({ event }) => roleOf(event) === "outcome" || event.kind === "NodeExited")?.event;
  const failed = last && failedCommandOf(last);
  return forkBefore(history, failed ?? openNodeAt(history) ?? history.length);
}

function failedCommandOf({ kind, payload }: AgentEvent): number | undefined {
  if (kind === "ModelCallFailed" || (kind === "ToolCallCompleted" && readFailure(payload.output))) return payload.seq;
  return kind === "ChildEnded" && !hasSucceeded(resultFromJson(payload.result)) ? payload.seq : undefined;
}

function openNodeAt(history: readonly AgentEntry[]): number | undefined {
  const entered: number[] = [];
  for (const { event, position } of history) {
    if (event.kind === "NodeEntered") entered.push(position);
    else if (event.kind === "NodeExited") entered.pop();
  }
  return entered.at(-1);
}
