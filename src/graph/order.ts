import { compareCodePoints } from "../log/json/canonical.ts";
import { bodyNodeIds, type Edge, edgesBy, type GraphDocument, type GraphNode, nodesById } from "./document.ts";

export interface Stop {
  node: GraphNode;
  /** By source id: the first live one supplies the node's input. */
  inbound: Edge[];
}

/** The walk of a valid document: topological, the smallest ready id first, without body nodes. */
export function walkOrder(document: GraphDocument): Stop[] {
  const nodes = nodesById(document);
  const bodies = bodyNodeIds(document);
  const inbound = edgesBy(document.edges, "to");
  const outbound = edgesBy(document.edges, "from");
  const unmet = new Map([...inbound].map(([id, edges]) => [id, edges.length]));
  const ready = [...nodes.keys()].filter((id) => !inbound.has(id)).sort((a, b) => compareCodePoints(b, a));
  const stops: Stop[] = [];
  for (let id = ready.pop(); id !== undefined; id = ready.pop()) {
    const node = nodes.get(id);
    const sources = (inbound.get(id) ?? []).toSorted((a, b) => compareCodePoints(a.from, b.from));
    if (node && !bodies.has(id)) stops.push({ node, inbound: sources });
    for (const { to } of outbound.get(id) ?? []) {
      unmet.set(to, (unmet.get(to) ?? 0) - 1);
      if (unmet.get(to) === 0) insertDescending(ready, to);
    }
  }
  return stops;
}

function insertDescending(ids: string[], id: string): void {
  let low = 0;
  for (let high = ids.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (compareCodePoints(ids[middle] ?? "", id) > 0) low = middle + 1;
    else high = middle;
  }
  ids.splice(low, 0, id);
}

/** The first cycle that a depth-first search meets, with its first id repeated at the end. */
export function findCycle(ids: Iterable<string>, edges: readonly Edge[]): string[] | undefined {
  const outbound = edgesBy(edges, "from");
  const state = new Map<string, "open" | "done">();
  for (const root of ids) {
    // Our own stack, since a long chain would overflow the call stack.
    const trail = state.has(root) ? [] : [{ id: root, nextEdge: 0 }];
    for (let top = trail.at(-1); top; top = trail.at(-1)) {
      const to = outbound.get(top.id)?.[top.nextEdge++]?.to;
      state.set(top.id, to === undefined ? "done" : "open");
      if (to === undefined) trail.pop();
      else if (!state.has(to)) trail.push({ id: to, nextEdge: 0 });
      else if (state.get(to) === "open") {
        const path = trail.map(({ id }) => id);
        return [...path.slice(path.indexOf(to)), to];
      }
    }
  }
  return undefined;
}
