import type { Json } from "../log/json/value.ts";

/** A graph as it is written, hashed and stored. This file also runs in a browser. */
export type GraphDocument = { schema_version: number; nodes: GraphNode[]; edges: Edge[] };

export type Edge = { from: string; to: string; label?: string };

export type GraphNode =
  | { kind: "agent"; payload: AgentNode }
  | { kind: "tool"; payload: ToolNode }
  | { kind: "gate"; payload: GateNode }
  | { kind: "branch"; payload: BranchNode }
  | { kind: "map"; payload: MapNode }
  | { kind: "fold"; payload: FoldNode };

type Named = { id: string; name?: string };
type Typed = { input_schema?: Json; output_schema?: Json };

type AgentNode = Named & Typed & { agent_hash: string };
export type ToolNode = Named & Typed & { tool: string; input?: Record<string, string> };
export type GateNode = Named & { prompt?: string; approval_schema: Json };
export type BranchNode = Named & { on?: string; agent_hash?: string; cases: BranchCase[] };
type BranchCase = { name: string; when: { kind: "expression"; value: string } | { kind: "model_decision" } };

export type MapNode = Named & {
  over: string;
  concurrency: number;
  body: Body;
  output_schema?: Json;
  on_failure?: "fail" | "collect";
};

export type FoldNode = Named & {
  body: Body;
  max_iterations: number;
  stop_when: string;
  join: { kind: "last" } | { kind: "all" } | { kind: "best_by"; value: string };
  on_bound?: "join" | "fail";
  patience?: number;
  accumulator_schema?: Json;
};

export type Body = { kind: "node"; value: string } | { kind: "subgraph"; value: GraphDocument };

export function bodyOf(node: GraphNode): Body | undefined {
  return node.kind === "map" || node.kind === "fold" ? node.payload.body : undefined;
}

/** The nodes that run only inside a map or fold. */
export function bodyNodeIds(document: GraphDocument): Set<string> {
  return new Set(document.nodes.map(bodyOf).flatMap((body) => (body?.kind === "node" ? [body.value] : [])));
}

export function nodesById(document: GraphDocument): Map<string, GraphNode> {
  return new Map(document.nodes.map((node) => [node.payload.id, node]));
}

/** The edges that leave, or enter, each node. */
export function edgesBy(edges: readonly Edge[], end: "from" | "to"): Map<string, Edge[]> {
  const groups = new Map<string, Edge[]>();
  for (const edge of edges) {
    const group = groups.get(edge[end]);
    if (group) group.push(edge);
    else groups.set(edge[end], [edge]);
  }
  return groups;
}

/** Every node, those of subgraphs included. */
export function allNodes(document: GraphDocument): GraphNode[] {
  return document.nodes.flatMap((node) => {
    const body = bodyOf(node);
    return body?.kind === "subgraph" ? [node, ...allNodes(body.value)] : [node];
  });
}

/** Gives the spellings of one graph, a count of `16.0` included, one form and so one hash. Its shape must be valid. */
export function normalize(document: GraphDocument): GraphDocument {
  return {
    schema_version: Number(document.schema_version),
    nodes: document.nodes.map(normalizeNode),
    edges: (document.edges ?? []).map(withoutUnset),
  };
}

function normalizeNode(node: GraphNode): GraphNode {
  const copy = { kind: node.kind, payload: withoutUnset(node.payload) } as GraphNode;
  if (copy.kind === "tool" && Object.keys(copy.payload.input ?? {}).length === 0) delete copy.payload.input;
  if (copy.kind === "map") copy.payload.concurrency = Number(copy.payload.concurrency);
  if (copy.kind === "fold") {
    copy.payload.max_iterations = Number(copy.payload.max_iterations);
    copy.payload.patience &&= Number(copy.payload.patience);
  }
  if (copy.kind === "gate") copy.payload.approval_schema ??= null;
  if ((copy.kind === "map" || copy.kind === "fold") && copy.payload.body.kind === "subgraph") {
    copy.payload.body = { kind: "subgraph", value: normalize(copy.payload.body.value) };
  }
  return copy;
}

function withoutUnset<Fields extends object>(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null)) as Fields;
}
