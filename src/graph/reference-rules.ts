import { bodyChain } from "./bodies.ts";
import { bodyOf, type GraphDocument, type GraphNode, nodesById } from "./document.ts";
import { walkOrder } from "./order.ts";
import { type GraphProblem, nodeProblem } from "./problem.ts";
import { expandNodeId, referencedNode } from "./reference.ts";

export function referencesOf({ kind, payload }: GraphNode): string[] {
  if (kind === "tool") return Object.values(payload.input ?? {});
  if (kind === "map") return [payload.over];
  return kind === "branch" && payload.on !== undefined ? [payload.on] : [];
}

/** A map fills in the `input` of a tool that is its body. Any other body node is read by the child run. */
export function* referencesOutOfReach(document: GraphDocument): Iterable<GraphProblem> {
  const nodes = nodesById(document);
  const inChildren = new Set<GraphNode>();
  for (const { kind, payload } of document.nodes) {
    const chain = kind === "map" ? bodyChain(payload.body, nodes) : [];
    if (chain[0]?.kind !== "tool") for (const node of chain) inChildren.add(node);
  }
  for (const node of inChildren) {
    for (const reference of referencesOf(node).filter((one) => /^\$[^.]/.test(one))) {
      const fault = `refers to ${JSON.stringify(reference)}, but runs in a map's child run, which has only its item`;
      yield nodeProblem("reference_out_of_reach", node.payload.id, fault);
    }
  }
}

/** References to a node that has no output yet when they are read. */
export function* earlyReferences(document: GraphDocument): Iterable<GraphProblem> {
  const nodes = nodesById(document);
  const walked = new Set<string>();
  const checked = new Set<GraphNode>();
  for (const { node: stop } of walkOrder(document)) {
    for (const node of [stop, ...bodyChain(bodyOf(stop), nodes)].filter((one) => !checked.has(one))) {
      checked.add(node);
      for (const reference of referencesOf(node)) {
        const id = referencedNode(node.kind === "map" ? reference : expandNodeId(reference, nodes));
        if (id === undefined || walked.has(id)) continue;
        const meant = reference.startsWith("$") ? "" : `. For a field of its input, write "$.${reference}"`;
        const fault = `reads the output of ${JSON.stringify(id)}, which has none by then${meant}`;
        yield nodeProblem("reference_too_early", node.payload.id, fault);
      }
    }
    walked.add(stop.payload.id);
  }
}
