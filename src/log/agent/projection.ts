import type { Json } from "../json/value.ts";
import type { AgentEnvelope, AgentEvent, ForkOrigin } from "./events.ts";

export interface NodeProgress {
  node: string;
  state: "entered" | "exited" | "skipped";
  reason?: string;
  branch_case?: string;
  map?: { items: Json; iterations: { index: number; child_run: string; joined: boolean }[] };
  fold?: { iterations: { index: number; joined: boolean }[]; converged?: { winner_index: number; reason: string } };
}

export interface GraphProjection {
  graph_hash?: string;
  forked_from?: ForkOrigin;
  current_node?: string;
  /** In order of first mention. A node that the run has not reached is absent. */
  nodes: NodeProgress[];
}

type NodeEvent = Extract<AgentEvent, { payload: { node: string } }>;
type Iterations = Map<string, { joined: boolean }>;

/** Where a graph run stands, node by node. Any other run has no nodes. */
export function projectGraph(log: Iterable<AgentEnvelope>): GraphProjection {
  const nodes = new Map<string, { progress: NodeProgress; iterations: Iterations }>();
  let head: Omit<GraphProjection, "nodes"> = {};
  let current: string | undefined;
  for (const { event } of log) {
    if (event.kind === "GraphRunStarted") {
      const { graph_hash, forked_from } = event.payload;
      head = { graph_hash, ...(forked_from && { forked_from }) };
    }
    if (!isNodeEvent(event)) continue;
    const { node } = event.payload;
    const entry = nodes.get(node) ?? { progress: { node, state: "entered" }, iterations: new Map() };
    nodes.set(node, entry);
    advance(entry.progress, entry.iterations, event);
    if (event.kind === "NodeEntered") current = node;
    else if (event.kind === "NodeExited" && current === node) current = undefined;
  }
  return {
    ...head,
    ...(current !== undefined && { current_node: current }),
    nodes: Array.from(nodes.values(), ({ progress }) => progress),
  };
}

function isNodeEvent(event: AgentEvent): event is NodeEvent {
  return "node" in event.payload;
}

function advance(progress: NodeProgress, iterations: Iterations, { kind, payload }: NodeEvent): void {
  const started = <T extends { index: number; joined: boolean }>(iteration: T): T => {
    iterations.set(String(iteration.index), iteration);
    return iteration;
  };
  switch (kind) {
    case "NodeEntered":
    case "NodeExited":
      progress.state = kind === "NodeEntered" ? "entered" : "exited";
      delete progress.reason;
      break;
    case "NodeSkipped":
      progress.state = "skipped";
      progress.reason = payload.reason;
      break;
    case "BranchTaken":
      progress.branch_case = payload.case;
      break;
    case "MapFannedOut":
      progress.map = { items: payload.items, iterations: [] };
      break;
    case "MapIterationStarted":
      progress.map ??= { items: null, iterations: [] };
      progress.map.iterations.push(started({ index: payload.index, child_run: payload.child_run, joined: false }));
      break;
    case "FoldIterationStarted":
      progress.fold ??= { iterations: [] };
      progress.fold.iterations.push(started({ index: payload.index, joined: false }));
      break;
    case "MapIterationJoined":
    case "FoldIterationJoined": {
      const iteration = iterations.get(String(payload.index));
      if (iteration) iteration.joined = true;
      break;
    }
    case "FoldConverged":
      progress.fold ??= { iterations: [] };
      progress.fold.converged = { winner_index: payload.winner_index, reason: payload.reason };
  }
}
