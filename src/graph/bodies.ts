import { type Body, bodyOf, type GraphDocument, type GraphNode } from "./document.ts";

/** A body node, then its own body node, and so on. */
export function bodyChain(body: Body | undefined, nodes: ReadonlyMap<string, GraphNode>): GraphNode[] {
  const node = body?.kind === "node" ? nodes.get(body.value) : undefined;
  return node ? [node, ...bodyChain(bodyOf(node), nodes)] : [];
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
