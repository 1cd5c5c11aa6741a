import type { JsonObject } from "../log/json/value.ts";

const text = (description: string): JsonObject => ({ type: "string", description });
const optionalText = (description: string): JsonObject => ({ type: ["string", "null"], description });
const count = (description: string): JsonObject => ({ type: "integer", minimum: 0, maximum: 2 ** 32 - 1, description });
const list = (items: JsonObject): JsonObject => ({ type: "array", items });

function record(required: JsonObject, optional: JsonObject = {}): JsonObject {
  return {
    type: "object",
    properties: { ...required, ...optional },
    required: Object.keys(required),
    additionalProperties: false,
  };
}

/** With `if` rather than `oneOf`, a fault is reported against the kind that was written and no other. */
function byKind(variants: Record<string, JsonObject>): JsonObject {
  return {
    type: "object",
    required: ["kind"],
    properties: { kind: { enum: Object.keys(variants) } },
    allOf: Object.entries(variants).map(([kind, fields]) => ({
      if: { type: "object", required: ["kind"], properties: { kind: { const: kind } } },
      // biome-ignore lint/suspicious/noThenProperty: a JSON Schema keyword
      then: record({ kind: { const: kind }, ...fields }),
    })),
  };
}

function node(required: JsonObject, optional: JsonObject): JsonObject {
  const id = text("Unique in this document. Edges and the log name the node by it.");
  return { payload: record({ id, ...required }, { name: optionalText("A title for people."), ...optional }) };
}

const input_schema = { description: "What the node takes. It must equal the output_schema of each source." };
const output_schema = { description: "What the node gives. An agent is held to it." };
const body = { $ref: "#/$defs/body" };
const branchCase = record({
  name: text("The label of the edges that this case follows."),
  when: byKind({ expression: { value: text("Such as: score >= 0.8") }, model_decision: {} }),
});

const NODES = {
  agent: node({ agent_hash: text("The hash that `keelson check` prints.") }, { input_schema, output_schema }),
  tool: node(
    { tool: text("The name of a tool, or of a definition to run as a child.") },
    {
      input: { type: "object", additionalProperties: text("A reference to the value of this field.") },
      input_schema,
      output_schema,
    },
  ),
  gate: node(
    { approval_schema: { description: "The JSON Schema that the answer must fit." } },
    { prompt: optionalText("The question.") },
  ),
  branch: node(
    { cases: list(branchCase) },
    {
      on: optionalText("A reference to the value that the cases look at."),
      agent_hash: optionalText("The agent that picks the case."),
    },
  ),
  map: node(
    { over: text("A reference to a list."), concurrency: count("Child runs at a time."), body },
    { output_schema, on_failure: { enum: ["fail", "collect", null], description: "What a failed child does." } },
  ),
  fold: node(
    {
      body,
      max_iterations: count("Passes at most."),
      stop_when: text("An expression, tested on the result of each pass."),
      join: byKind({ last: {}, all: {}, best_by: { value: text("The path of the score in a result.") } }),
    },
    {
      on_bound: { enum: ["join", "fail", null], description: "What happens when the passes are used up." },
      patience: { ...count("Stop after this many passes in a row without a better score."), type: ["integer", "null"] },
      accumulator_schema: { description: "Describes the value that the passes hand on." },
    },
  ),
};

/** The shape of a graph document. Published as schemas/graph.schema.json. */
export const GRAPH_SCHEMA: JsonObject = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  title: "Keelson graph",
  $ref: "#/$defs/graph",
  $defs: {
    graph: record(
      { schema_version: count("Always 1."), nodes: list(byKind(NODES)) },
      {
        edges: list(
          record(
            { from: text("A node id."), to: text("A node id.") },
            { label: optionalText("After a branch: the case that makes this edge live.") },
          ),
        ),
      },
    ),
    body: byKind({ node: { value: text("A node id.") }, subgraph: { value: { $ref: "#/$defs/graph" } } }),
  },
};
