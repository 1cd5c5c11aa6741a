import { bodyOf, type GraphDocument, type GraphNode } from "./document.ts";

const SHAPES: Record<GraphNode["kind"], [open: string, close: string]> = {
  agent: ["([", "])"],
  tool: ["[", "]"],
  gate: ["{{", "}}"],
  branch: ["{", "}"],
  map: ["[[", "]]"],
  fold: ["[/", "/]"],
};

/** A Mermaid flowchart of a valid document. */
export function graphToMermaid(document: GraphDocument): string {
  return ["flowchart TD", ...indent(draw(document, "n"))].join("\n");
}

// Mermaid ids are made up, since a node id may be any text, "end" included.
function draw(document: GraphDocument, prefix: string): string[] {
  const keys = new Map(document.nodes.map((node, index) => [node.payload.id, `${prefix}${index}`]));
  const nodes = document.nodes.flatMap((node, index) => {
    const key = `${prefix}${index}`;
    const [open, close] = SHAPES[node.kind];
    const box = `${key}${open}"${escapeLabel(node.payload.name ?? node.payload.id)}<br/>${escapeLabel(caption(node))}"${close}`;
    const body = bodyOf(node);
    if (body === undefined) return [box];
    if (body.kind === "node") return [box, `${key} -.-> ${keys.get(body.value)}`];
    const inner = indent(draw(body.value, `${key}_`));
    return [
      box,
      `subgraph ${key}_body ["${escapeLabel(node.payload.id)}"]`,
      ...inner,
      "end",
      `${key} -.-> ${key}_body`,
    ];
  });
  const edges = document.edges.map(({ from, to, label }) => {
    return `${keys.get(from)} -->${label ? `|"${escapeLabel(label)}"|` : ""} ${keys.get(to)}`;
  });
  return [...nodes, ...edges];
}

function caption({ kind, payload }: GraphNode): string {
  if (kind === "tool") return `tool ${payload.tool}`;
  if (kind === "map") return `map ${payload.over}, ${payload.concurrency} at a time`;
  return kind === "fold" ? `fold until ${payload.stop_when}` : kind;
}

function escapeLabel(text: string): string {
  return text.replace(/[^\p{L}\p{N} _.,-]/gu, (character) => `#${character.codePointAt(0)};`);
}

function indent(lines: string[]): string[] {
  return lines.map((line) => `  ${line}`);
}
