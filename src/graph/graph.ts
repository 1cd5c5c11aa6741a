import { basename } from "node:path";
import { checkName } from "../kernel/new-run.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { build, type GraphEdge, type GraphNodeOptions } from "./builder.ts";
import { defineGraph, type Graph, type GraphIdentity } from "./definition.ts";
import { Resources, type Supplies } from "./resources.ts";
import { type GraphSource, toGraphSource } from "./source.ts";
import { invalidGraph } from "./validate.ts";

interface FromNodes<Input, Id extends string> extends GraphIdentity<Input> {
  nodes: Record<Id, GraphNodeOptions<NoInfer<Id>>>;
  edges?: readonly GraphEdge<NoInfer<Id>>[];
}

interface FromDocument<Input> extends GraphIdentity<Input>, Supplies {
  /** As it is written in a file. */
  document: unknown;
}

const IDENTITY = ["name", "description", "inputSchema"];
const SUPPLIES = ["tools", "definitions"];

/**
 * Declares a graph, from typed nodes or from a document. It throws `invalid_graph` with every fault.
 *
 * @example
 * const publish = graph({
 *   name: "publish",
 *   nodes: {
 *     draft: { kind: "agent", agent: writer },
 *     approve: { kind: "gate", prompt: "Publish it?", approvalSchema: z.object({ ok: z.literal(true) }) },
 *     post: { kind: "tool", tool: post, input: { text: "$draft" } },
 *   },
 *   edges: [["draft", "approve"], ["approve", "post"]],
 * });
 */
export function graph<Id extends string, Input = unknown>(
  options: FromNodes<Input, Id> | FromDocument<Input>,
): Graph<Input> {
  const own = options && "document" in options ? ["document", ...SUPPLIES] : ["nodes", "edges"];
  refuseUnknownKeys("invalid_graph", "The argument of graph()", options, [...IDENTITY, ...own]);
  const { document, ...supplies } = "document" in options ? options : build(options.nodes, options.edges);
  const subject = `The graph "${options.name}"`;
  const source = toGraphSource(document, subject);
  // Nobody would see a warning here, and each means a node that is skipped or fails.
  if (!("document" in options) && source.warnings.length > 0) throw invalidGraph(subject, source.warnings);
  return assemble(options, source, supplies);
}

/** Reads a graph from a JSON or YAML file. By default it is named after the file. */
export async function loadGraph<Input = unknown>(
  path: string,
  options: Partial<GraphIdentity<Input>> & Supplies = {},
): Promise<Graph<Input>> {
  refuseUnknownKeys("invalid_graph", "The second argument of loadGraph()", options, [...IDENTITY, ...SUPPLIES]);
  const { readGraphFile } = await import("./parse.ts");
  return assemble({ ...options, name: options.name ?? graphNameOf(path) }, await readGraphFile(path), options);
}

export function graphNameOf(path: string): string {
  return basename(path).replace(/(\.graph)?\.(json|ya?ml)$/i, "");
}

function assemble<Input>(identity: GraphIdentity<Input>, source: GraphSource, supplies: Supplies): Graph<Input> {
  checkName("the name of a graph", identity.name);
  const resources = new Resources(supplies);
  resources.require(source.document, identity.name);
  return defineGraph(identity, source, resources);
}
