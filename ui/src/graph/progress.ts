import type { Edge, GraphNode } from "../../../src/graph/document.ts";
import type { RunResult } from "../../../src/kernel/vocabulary.ts";
import type { AgentEnvelope } from "../../../src/log/agent/events.ts";
import { type NodeProgress, projectGraph } from "../../../src/log/agent/projection.ts";
import { count } from "../format.ts";
import type { Look } from "../parts/badge.tsx";
import type { IconName } from "../parts/icon.tsx";

export const NODE_ICONS = {
  agent: "agent",
  tool: "tool",
  gate: "person",
  branch: "branch",
  map: "map",
  fold: "fold",
} as const;

/** A node that the run has reached. Its events are those from `from` up to `to`, which is absent while it is open. */
export interface Visit extends NodeProgress {
  from: number;
  to?: number;
  failedItems: Set<number>;
}

export function visitsIn(events: AgentEnvelope[]): Map<string, Visit> {
  const visits = new Map<string, Visit>(
    projectGraph(events).nodes.map((node) => [node.node, { ...node, from: 0, failedItems: new Set() }]),
  );
  for (const [position, { event }] of events.entries()) {
    const visit = "node" in event.payload ? visits.get(event.payload.node) : undefined;
    if (visit === undefined) continue;
    if (event.kind === "NodeEntered" || event.kind === "NodeSkipped") visit.from = position;
    if (event.kind === "NodeExited" || event.kind === "NodeSkipped") visit.to = position;
    if (event.kind !== "MapIterationJoined") continue;
    const { status = "completed" } = (event.payload.result ?? {}) as Partial<RunResult>;
    if (status !== "completed") visit.failedItems.add(event.payload.index);
  }
  return visits;
}

/** The node that is open looks as the run does: it is where the run works, waits or failed. */
export function lookOf(visit: Visit | undefined, run: Look): Look & { icon: IconName } {
  if (visit === undefined) return { label: "Not reached", tone: "neutral", icon: "dot" };
  if (visit.state === "skipped") return { label: "Skipped", tone: "neutral", icon: "dash" };
  return visit.state === "exited" ? { label: "Done", tone: "good", icon: "check" } : { icon: "play", ...run };
}

export function fateOf({ from, to, label }: Edge, visits: Map<string, Visit>): "taken" | "dead" | "ahead" {
  const source = visits.get(from);
  const isOtherCase = source?.branch_case !== undefined && source.branch_case !== label;
  if (source?.state === "skipped" || isOtherCase) return "dead";
  return source?.state === "exited" && visits.has(to) ? "taken" : "ahead";
}

export function captionOf({ kind, payload }: GraphNode, visit: Visit | undefined): string {
  if (visit?.state === "skipped") return `${kind} · skipped`;
  if (kind === "tool") return `tool · ${payload.tool}`;
  if (kind === "branch")
    return `branch · ${visit?.branch_case === undefined ? count(payload.cases.length, "case") : `took ${visit.branch_case}`}`;
  if (kind === "map" && visit?.map) {
    const { items, iterations } = visit.map;
    const failures = visit.failedItems.size > 0 ? `, ${visit.failedItems.size} failed` : "";
    return `map · ${iterations.filter(({ joined }) => joined).length - visit.failedItems.size} of ${Array.isArray(items) ? items.length : iterations.length} done${failures}`;
  }
  if (kind === "fold" && visit?.fold) {
    const { converged, iterations } = visit.fold;
    return `fold · ${converged ? `pass ${converged.winner_index} won` : `on pass ${iterations.length - 1}`}`;
  }
  return kind;
}
