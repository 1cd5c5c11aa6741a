import { type Path, valueAt } from "./values.ts";

/** What the references of one node can see. */
export interface Scope {
  readonly nodeInput: unknown;
  readonly graphInput: unknown;
  /** Of the nodes that have run. */
  readonly outputs: ReadonlyMap<string, unknown>;
}

/**
 * `$` is the node's input, `$input` the graph's, `$ID` a node's output, and a bare path starts in the node's input.
 * Where a reference starts never depends on the data, so no value can stand in for a node's output.
 */
export function resolveReference(reference: string, scope: Scope): unknown {
  const [head = "", ...rest] = reference.split(".");
  if (head === "$") return valueAt(scope.nodeInput, toPath(rest));
  if (head === "$input") return valueAt(scope.graphInput, toPath(rest));
  const node = referencedNode(reference);
  if (node !== undefined) return valueAt(scope.outputs.get(node), toPath(rest));
  return valueAt(scope.nodeInput, toPath([head, ...rest]));
}

/** In a tool's `input` and a branch's `on`, a node id needs no `$`. */
export function expandNodeId(reference: string, ids: { has(id: string): boolean }): string {
  const [head = ""] = reference.split(".", 1);
  return head !== "input" && ids.has(head) ? `$${reference}` : reference;
}

export function referencedNode(reference: string): string | undefined {
  const [head = ""] = reference.split(".", 1);
  return head.startsWith("$") && head !== "$" && head !== "$input" ? head.slice(1) : undefined;
}

function toPath(segments: string[]): Path {
  return segments.map((segment) => (/^\d+$/.test(segment) ? Number(segment) : segment));
}
