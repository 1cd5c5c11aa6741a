/** One fault in a graph document. */
export interface GraphProblem {
  code: string;
  message: string;
  node?: string;
  edge?: { from: string; to: string };
  /** The maps and folds whose subgraph holds the fault, outermost first. */
  within?: string[];
  missing?: string;
  suggestion?: string;
  /** Of a cycle, the nodes on it. Of a shape error, the place in the document. */
  path?: string;
}

export function nodeProblem(code: string, node: string, fault: string): GraphProblem {
  return { code, message: `Node ${JSON.stringify(node)} ${fault}.`, node };
}

export function edgeProblem(code: string, { from, to }: { from: string; to: string }, fault: string): GraphProblem {
  return { code, message: `Edge ${JSON.stringify(from)} -> ${JSON.stringify(to)} ${fault}.`, edge: { from, to } };
}

export function describeProblem({ code, message, within, suggestion }: GraphProblem): string {
  const place = within ? ` (in the body of ${within.map((id) => JSON.stringify(id)).join(" > ")})` : "";
  return `${code}${place}: ${message}${suggestion === undefined ? "" : ` Did you mean ${JSON.stringify(suggestion)}?`}`;
}
