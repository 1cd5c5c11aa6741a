import { type Definition, isDefinition } from "../kernel/definition.ts";
import { KeelsonError } from "../log/errors.ts";
import { isJsonObject, type JsonObject } from "../log/json/value.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { type Schema, toJsonSchema } from "../tools/schema.ts";
import type { Tool } from "../tools/tool.ts";
import type { Graph } from "./definition.ts";
import type { Body, FoldNode, GraphDocument, GraphNode } from "./document.ts";
import type { Supplies } from "./resources.ts";

type Typed = { inputSchema?: Schema; outputSchema?: Schema };

/** One node of `graph({ nodes })`. The fields are those of the document, with objects in place of names and hashes. */
export type GraphNodeOptions<Id extends string = string> = { name?: string } & (
  | ({ kind: "agent"; agent: Definition } & Typed)
  | ({ kind: "tool"; tool: Tool | Definition; input?: Record<string, string> } & Typed)
  | { kind: "gate"; prompt?: string; approvalSchema: Schema }
  | { kind: "branch"; on?: string; agent?: Definition; cases: readonly { name: string; when?: string }[] }
  | {
      kind: "map";
      over: string;
      concurrency: number;
      body: Id | Graph;
      onFailure?: "fail" | "collect";
      outputSchema?: Schema;
    }
  | {
      kind: "fold";
      body: Id | Graph;
      maxIterations: number;
      stopWhen: string;
      join: "last" | "all" | { bestBy: string };
      onBound?: "join" | "fail";
      patience?: number;
      accumulatorSchema?: Schema;
    }
);

/** After a branch, the label is the case that makes the edge live. */
export type GraphEdge<Id extends string> = readonly [from: Id, to: Id, label?: string];

const FIELDS: Record<GraphNode["kind"], string[]> = {
  agent: ["agent", "inputSchema", "outputSchema"],
  tool: ["tool", "input", "inputSchema", "outputSchema"],
  gate: ["prompt", "approvalSchema"],
  branch: ["on", "agent", "cases"],
  map: ["over", "concurrency", "body", "onFailure", "outputSchema"],
  fold: ["body", "maxIterations", "stopWhen", "join", "onBound", "patience", "accumulatorSchema"],
};

/** The document that typed nodes stand for, not yet validated, and what they run. */
export function build(
  nodes: Record<string, GraphNodeOptions>,
  edges: readonly GraphEdge<string>[] = [],
): { document: GraphDocument } & Supplies {
  if (!isJsonObject(nodes)) throw misbuilt("A graph needs its nodes as an object with the ids as keys, or a document.");
  if (!Array.isArray(edges) || !edges.every(Array.isArray)) throw misbuilt('Each edge must be ["from", "to"].');
  const document = {
    schema_version: 1,
    nodes: Object.entries<GraphNodeOptions>(nodes).map(([id, node]) => toNode(id, node)),
    edges: edges.map(([from, to, label]) => ({ from, to, label })),
  };
  const used = Object.values<GraphNodeOptions>(nodes).flatMap(usedBy);
  return {
    document: JSON.parse(JSON.stringify(document)),
    tools: used.filter((one): one is Tool => !isDefinition(one)),
    definitions: used.filter(isDefinition),
  };
}

function usedBy(node: GraphNodeOptions): readonly (Tool | Definition)[] {
  if (node.kind === "tool") return [node.tool];
  if (node.kind === "agent" || node.kind === "branch") return node.agent ? [node.agent] : [];
  return node.kind !== "gate" && isDefinition(node.body) ? node.body.uses : [];
}

function toNode(id: string, node: GraphNodeOptions): GraphNode {
  if (!Object.hasOwn(FIELDS, node?.kind)) {
    throw misbuilt(`Node "${id}" needs one of the kinds ${Object.keys(FIELDS).join(", ")}.`);
  }
  refuseUnknownKeys("invalid_graph", `Node "${id}"`, node, ["kind", "name", ...FIELDS[node.kind]]);
  return { kind: node.kind, payload: { id, name: node.name, ...fieldsOf(id, node) } } as GraphNode;
}

function fieldsOf(id: string, node: GraphNodeOptions): object {
  switch (node.kind) {
    case "agent":
      return { agent_hash: agentHash(id, node.agent), ...schemasOf(node) };
    case "tool":
      if (typeof node.tool !== "object") throw misbuilt(`Node "${id}" needs what tool() returned, or a definition.`);
      return { tool: node.tool?.name, input: node.input, ...schemasOf(node) };
    case "gate":
      return { prompt: node.prompt, approval_schema: described(node.approvalSchema) };
    case "branch":
      return { on: node.on, agent_hash: node.agent && agentHash(id, node.agent), cases: node.cases?.map?.(toCase) };
    case "map": {
      const { over, concurrency, onFailure: on_failure } = node;
      return { over, concurrency, body: toBody(id, node.body), on_failure, ...schemasOf(node) };
    }
    case "fold":
      return {
        body: toBody(id, node.body),
        max_iterations: node.maxIterations,
        stop_when: node.stopWhen,
        join: toJoin(node.join),
        on_bound: node.onBound,
        patience: node.patience,
        accumulator_schema: described(node.accumulatorSchema),
      };
  }
}

function agentHash(id: string, agent: Definition): string {
  if (isDefinition(agent) && agent.kind === "agent") return agent.driver.hash;
  throw misbuilt(`Node "${id}" needs what agent() returned. Other definitions run in a node of the kind "tool".`);
}

function toCase({ name, when }: { name: string; when?: string }): object {
  return { name, when: when === undefined ? { kind: "model_decision" } : { kind: "expression", value: when } };
}

function toBody(id: string, body: string | Graph): Body {
  if (typeof body === "string") return { kind: "node", value: body };
  if (body?.kind === "graph") return { kind: "subgraph", value: body.document };
  throw misbuilt(`Node "${id}" needs a node's id or a graph as its body. Give a tool or a workflow a node of its own.`);
}

function toJoin(join: "last" | "all" | { bestBy: string }): FoldNode["join"] {
  return typeof join === "object" ? { kind: "best_by", value: join?.bestBy } : { kind: join };
}

function schemasOf({ inputSchema, outputSchema }: Typed): object {
  return { input_schema: described(inputSchema), output_schema: described(outputSchema) };
}

/** Without the draft's address, which a schema library adds and a person would not write. */
function described(schema: Schema | undefined): JsonObject | undefined {
  if (schema?.["~standard"] === undefined) return schema as JsonObject | undefined;
  const { $schema: _draft, ...rules } = toJsonSchema(schema);
  return rules;
}

function misbuilt(message: string): KeelsonError {
  return new KeelsonError("invalid_graph", {
    message,
    hint: 'Write: graph({ name, nodes: { pay: { kind: "tool", tool: pay }, … }, edges: [["approve", "pay"]] }).',
  });
}
