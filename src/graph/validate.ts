import { KeelsonError } from "../log/errors.ts";
import { compareCodePoints } from "../log/json/canonical.ts";
import { nearest } from "../log/suggest.ts";
import {
  allNodes,
  bodyNodeIds,
  bodyOf,
  type Edge,
  edgesBy,
  type GraphDocument,
  type GraphNode,
  nodesById,
  normalize,
} from "./document.ts";
import { NODE_RULES } from "./node-rules.ts";
import { findCycle } from "./order.ts";
import { describeProblem, edgeProblem, type GraphProblem, nodeProblem } from "./problem.ts";
import { referencedNode } from "./reference.ts";
import { earlyReferences, referencesOf, referencesOutOfReach } from "./reference-rules.ts";
import { shapeProblem } from "./shape.ts";
import { isEqual, valueAt } from "./values.ts";

const MAX_NODES = 10_000;
const MAX_BODY_DEPTH = 16;
const MAX_SUGGESTIONS = 50;

export interface GraphSummary {
  node_count: number;
  edge_count: number;
  entry_nodes: string[];
  terminal_nodes: string[];
}

export type Validation =
  | { valid: true; document: GraphDocument; summary: GraphSummary; warnings: GraphProblem[] }
  | { valid: false; errors: GraphProblem[] };

type Nodes = ReadonlyMap<string, GraphNode>;
type Missing = (problem: GraphProblem, id: string) => GraphProblem;

/** Finds every fault at once. A valid document comes back normalised. */
export function validateGraph(value: unknown): Validation {
  const malformed = shapeProblem(value);
  if (malformed) return { valid: false, errors: [malformed] };
  const document = normalize(value as GraphDocument);
  if (allNodes(document).length > MAX_NODES) {
    return { valid: false, errors: [{ code: "too_many_nodes", message: `A graph has at most ${MAX_NODES} nodes.` }] };
  }
  const errors = inEveryLevel(document, errorsIn);
  if (errors.length > 0) return { valid: false, errors };
  return { valid: true, document, summary: summarize(document), warnings: inEveryLevel(document, warningsIn) };
}

export function invalidGraph(subject: string, errors: GraphProblem[]): KeelsonError {
  return new KeelsonError("invalid_graph", {
    message: [`${subject} is not a valid graph:`, ...errors.map(describeProblem)].join("\n  "),
    hint: "Correct what is listed above.",
    details: { errors },
  });
}

function inEveryLevel(document: GraphDocument, find: (level: GraphDocument) => Iterable<GraphProblem>): GraphProblem[] {
  const nested = document.nodes.flatMap((node) => {
    const body = bodyOf(node);
    const inner = body?.kind === "subgraph" ? inEveryLevel(body.value, find) : [];
    return inner.map((problem) => ({ ...problem, within: [node.payload.id, ...(problem.within ?? [])] }));
  });
  return [...find(document), ...nested];
}

function* errorsIn(document: GraphDocument): Iterable<GraphProblem> {
  const nodes = nodesById(document);
  const missing = missingFrom([...nodes.keys()]);
  if (document.schema_version !== 1) {
    yield { code: "unsupported_schema_version", message: `schema_version must be 1, not ${document.schema_version}.` };
  }
  yield* duplicateIds(document);
  yield* danglingIds(document, nodes, missing);
  for (const rule of NODE_RULES) for (const node of document.nodes) yield* rule(node, nodes);
  const tangle = cycleOrExcessDepth(document, nodes);
  if (tangle) yield tangle;
  yield* typeMismatches(document.edges, nodes);
  yield* danglingReferences(document, nodes, missing);
  if (!tangle) yield* referencesOutOfReach(document);
}

function missingFrom(ids: string[]): Missing {
  // Each suggestion reads every id, so a document full of faults gets only the first few.
  let suggestionsLeft = MAX_SUGGESTIONS;
  return (problem, id) => {
    const suggestion = suggestionsLeft-- > 0 ? nearest(id, ids) : undefined;
    return { ...problem, missing: id, ...(suggestion !== undefined && { suggestion }) };
  };
}

function* duplicateIds(document: GraphDocument): Iterable<GraphProblem> {
  const seen = new Set<string>();
  for (const { payload } of document.nodes) {
    if (seen.has(payload.id)) yield nodeProblem("duplicate_node_id", payload.id, "is declared more than once");
    seen.add(payload.id);
  }
}

function* danglingIds(document: GraphDocument, nodes: Nodes, missing: Missing): Iterable<GraphProblem> {
  for (const edge of document.edges) {
    for (const id of [edge.from, edge.to].filter((end) => !nodes.has(end))) {
      yield missing(edgeProblem("dangling_edge", edge, `names ${JSON.stringify(id)}, which is not a node`), id);
    }
  }
  for (const node of document.nodes) {
    const body = bodyOf(node);
    if (body?.kind !== "node" || nodes.has(body.value)) continue;
    const fault = `has the body ${JSON.stringify(body.value)}, which is not a node`;
    yield missing(nodeProblem(`dangling_${node.kind}_body`, node.payload.id, fault), body.value);
  }
}

function cycleOrExcessDepth(document: GraphDocument, nodes: Nodes): GraphProblem | undefined {
  const ownership = document.nodes.flatMap((node) => {
    const body = bodyOf(node);
    return body?.kind === "node" ? [{ from: node.payload.id, to: body.value }] : [];
  });
  const edges = document.edges.filter(({ from, to }) => nodes.has(from) && nodes.has(to));
  const cycle = findCycle(nodes.keys(), edges) ?? findCycle(nodes.keys(), ownership);
  if (cycle) {
    const path = cycle.join(" -> ");
    return {
      code: "cycle",
      message: `These nodes form a cycle: ${path}. Use a fold to repeat work.`,
      node: cycle[0],
      path,
    };
  }
  const tooDeep = document.nodes.find((node) => nestsBodies(node, nodes, MAX_BODY_DEPTH));
  return tooDeep && nodeProblem("bodies_too_deep", tooDeep.payload.id, `nests more than ${MAX_BODY_DEPTH} bodies`);
}

function nestsBodies(node: GraphNode | undefined, nodes: Nodes, levels: number): boolean {
  const body = node && bodyOf(node);
  return body?.kind === "node" && (levels === 0 || nestsBodies(nodes.get(body.value), nodes, levels - 1));
}

function* typeMismatches(edges: Edge[], nodes: Nodes): Iterable<GraphProblem> {
  for (const edge of edges) {
    const gives = valueAt(nodes.get(edge.from), ["payload", "output_schema"]);
    const takes = valueAt(nodes.get(edge.to), ["payload", "input_schema"]);
    if (gives === undefined || takes === undefined || isEqual(gives, takes)) continue;
    yield edgeProblem("edge_type_mismatch", edge, "joins an output_schema and an input_schema that differ");
  }
}

function* danglingReferences(document: GraphDocument, nodes: Nodes, missing: Missing): Iterable<GraphProblem> {
  for (const node of document.nodes) {
    for (const reference of referencesOf(node)) {
      const id = referencedNode(reference);
      if (id === undefined || nodes.has(id)) continue;
      const fault = `refers to ${JSON.stringify(reference)}, but there is no such node`;
      yield missing(nodeProblem("dangling_reference", node.payload.id, fault), id);
    }
  }
}

/** Legal, but hardly what the author meant. */
function* warningsIn(document: GraphDocument): Iterable<GraphProblem> {
  const bodies = bodyNodeIds(document);
  const outbound = edgesBy(document.edges, "from");
  for (const { kind, payload } of document.nodes) {
    const cases = kind === "branch" ? new Set(payload.cases.map(({ name }) => name)) : undefined;
    for (const edge of outbound.get(payload.id) ?? []) {
      if (bodies.has(edge.from) || bodies.has(edge.to)) {
        yield edgeProblem("edge_at_body_node", edge, "carries nothing, as a body runs only inside its map or fold");
      } else if (cases && (edge.label === undefined || !cases.has(edge.label))) {
        yield edgeProblem("edge_never_live", edge, "is never followed, as its label is not a case of the branch");
      }
    }
  }
  yield* earlyReferences(document);
}

function summarize({ nodes, edges }: GraphDocument): GraphSummary {
  const ids = nodes.map(({ payload }) => payload.id).sort(compareCodePoints);
  const [inbound, outbound] = [edgesBy(edges, "to"), edgesBy(edges, "from")];
  return {
    node_count: nodes.length,
    edge_count: edges.length,
    entry_nodes: ids.filter((id) => !inbound.has(id)),
    terminal_nodes: ids.filter((id) => !outbound.has(id)),
  };
}
