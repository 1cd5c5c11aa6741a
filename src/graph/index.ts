export type { GraphNodeOptions } from "./builder.ts";
export type { Graph } from "./definition.ts";
export type { GraphDocument } from "./document.ts";
export { graph, loadGraph } from "./graph.ts";
