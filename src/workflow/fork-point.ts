import type { AgentEvent } from "../log/agent/events.ts";
import type { AgentEntry } from "./recording.ts";
import { roleOf, subjectOf } from "./roles.ts";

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

/** The fork that keeps the most of a log and none of it from `position` on, by its node if it starts at one. */
export function forkBefore(history: readonly AgentEntry[], position: number): { position: number; node?: string } {
  const point = forkPointAt(history, position);
  for (const entry of [history[point], history[point - 1]]) {
    if (entry?.event.kind === "NodeEntered") return { position: entry.position, node: entry.event.payload.node };
  }
  return { position: point };
}
