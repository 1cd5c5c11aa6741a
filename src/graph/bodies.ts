import { type Body, bodyNodeIds, bodyOf, type GraphDocument, type GraphNode } from "./document.ts";

/** A body node, then its own body node, and so on. */
export function bodyChain(body: Body | undefined, nodes: ReadonlyMap<string, GraphNode>): GraphNode[] {
  const node = body?.kind === "node" ? nodes.get(body.value) : undefined;
  return node ? [node, ...bodyChain(bodyOf(node), nodes)] : [];
}

/** The nodes that a run of the document walks itself, and does not leave to the child runs of its maps. */
export function nodesOfRun(document: GraphDocument, nodes: ReadonlyMap<string, GraphNode>): Set<GraphNode> {
  const bodies = bodyNodeIds(document);
  const own = new Set(document.nodes.filter(({ payload }) => !bodies.has(payload.id)));
  for (const { kind, payload } of own) {
    const body = kind === "fold" && payload.body.kind === "node" && nodes.get(payload.body.value);
    if (body) own.add(body);
  }
  return own;
}

/** What each child run of a map walks. A tool's `input` is left out, since the map has applied it already. */
export function childDocument(body: Body, nodes: ReadonlyMap<string, GraphNode>): GraphDocument {
  if (body.kind === "subgraph") return body.value;
  const chain = bodyChain(body, nodes);
  const [first] = chain;
  if (first?.kind === "tool") {
    const { input: _applied, ...payload } = first.payload;
    chain[0] = { kind: "tool", payload };
  }
  return { schema_version: 1, nodes: chain, edges: [] };
}
