import { compileSchema } from "../kernel/json-schema.ts";
import { describeError } from "../log/errors.ts";
import { isJsonObject, type Json } from "../log/json/value.ts";
import type { FoldNode, GraphNode } from "./document.ts";
import { parseExpression, parsePath, pathsIn } from "./expression.ts";
import { type GraphProblem, nodeProblem } from "./problem.ts";
import { type Path, valueAt } from "./values.ts";

type NodeRule = (node: GraphNode, nodes: ReadonlyMap<string, GraphNode>) => Iterable<GraphProblem>;

const MAX_NAME_CHARACTERS = 64;

/** What can be told from one node and its body, in the order in which faults are reported. */
export const NODE_RULES: NodeRule[] = [settings, name, branch, foldExpressions, foldPaths];

function* settings({ kind, payload }: GraphNode): Iterable<GraphProblem> {
  const { id } = payload;
  if (kind === "agent") {
    yield* agentHash(id, payload.agent_hash);
    yield* usableSchema(id, "output_schema", payload.output_schema);
  } else if (kind === "map" && payload.concurrency < 1) {
    yield nodeProblem("non_positive_concurrency", id, "needs a concurrency of at least 1");
  } else if (kind === "gate" && !isJsonObject(payload.approval_schema)) {
    yield nodeProblem("approval_schema_not_object", id, "needs a JSON Schema object as its approval_schema");
  } else if (kind === "gate") {
    yield* usableSchema(id, "approval_schema", payload.approval_schema);
  } else if (kind === "fold") {
    if (payload.max_iterations < 1) {
      yield nodeProblem("non_positive_max_iterations", id, "needs a max_iterations of at least 1");
    }
    if (payload.patience === 0) yield nodeProblem("non_positive_patience", id, "needs a patience of at least 1");
    if (payload.patience !== undefined && payload.join.kind !== "best_by") {
      yield nodeProblem(
        "patience_without_best_by",
        id,
        "has a patience, but no best_by join to measure improvement by",
      );
    }
  }
}

function* agentHash(id: string, hash: string | undefined): Iterable<GraphProblem> {
  if (hash === undefined || /^sha256:[0-9a-f]{64}$/.test(hash)) return;
  yield nodeProblem("malformed_agent_hash", id, 'needs an agent_hash of "sha256:" and 64 lower-case hex digits');
}

function* usableSchema(id: string, field: string, schema: Json | undefined): Iterable<GraphProblem> {
  const fault = isJsonObject(schema) ? faultOf(() => compileSchema(schema)) : undefined;
  if (fault) yield nodeProblem("invalid_schema", id, `has a faulty ${field}. ${fault}`);
}

function* name({ payload: { id, name } }: GraphNode): Iterable<GraphProblem> {
  if (name?.trim() === "") yield nodeProblem("blank_node_name", id, "has a blank name");
  if (name !== undefined && [...name].length > MAX_NAME_CHARACTERS) {
    yield nodeProblem("node_name_too_long", id, `has a name of more than ${MAX_NAME_CHARACTERS} characters`);
  }
}

function* branch({ kind, payload }: GraphNode): Iterable<GraphProblem> {
  if (kind !== "branch") return;
  yield* agentHash(payload.id, payload.agent_hash);
  for (const { name, when } of payload.cases) {
    const label = `case ${JSON.stringify(name)}`;
    if (when.kind === "expression") {
      const fault = faultOf(() => parseExpression(when.value));
      if (fault) yield nodeProblem("invalid_branch_expression", payload.id, `has a faulty ${label}: ${fault}`);
    } else if (payload.agent_hash === undefined) {
      yield nodeProblem(
        "model_decision_without_agent",
        payload.id,
        `leaves ${label} to a model, but has no agent_hash`,
      );
    }
  }
}

function* foldExpressions({ kind, payload }: GraphNode): Iterable<GraphProblem> {
  if (kind !== "fold") return;
  const { id, stop_when, join } = payload;
  const stopFault = faultOf(() => parseExpression(stop_when));
  if (stopFault) yield nodeProblem("invalid_fold_stop_expression", id, `has a faulty stop_when: ${stopFault}`);
  const joinFault = join.kind === "best_by" && faultOf(() => parsePath(join.value));
  if (joinFault) yield nodeProblem("invalid_fold_join_reference", id, `has a faulty best_by path: ${joinFault}`);
}

function* foldPaths({ kind, payload }: GraphNode, nodes: ReadonlyMap<string, GraphNode>): Iterable<GraphProblem> {
  if (kind !== "fold" || payload.body.kind !== "node") return;
  const body = payload.body.value;
  const schema = valueAt(nodes.get(body), ["payload", "output_schema"]);
  for (const [code, path] of pathsRead(payload)) {
    if (!rulesOut(schema, path)) continue;
    yield nodeProblem(code, payload.id, `reads "${path.join(".")}", which the output_schema of "${body}" rules out`);
  }
}

function* pathsRead({ stop_when, join }: FoldNode): Iterable<[code: string, path: Path]> {
  if (!faultOf(() => parseExpression(stop_when))) {
    const distinct = new Map(pathsIn(parseExpression(stop_when)).map((path) => [path.join("."), path]));
    for (const path of distinct.values()) yield ["fold_stop_path_not_in_body_schema", path];
  }
  if (join.kind === "best_by" && !faultOf(() => parsePath(join.value))) {
    yield ["fold_join_reference_not_in_body_schema", parsePath(join.value)];
  }
}

const OPAQUE_KEYWORDS = ["$ref", "allOf", "anyOf", "oneOf", "not", "if"];

/** True only when the schema plainly has no such field. */
function rulesOut(schema: unknown, [step, ...rest]: Path): boolean {
  if (step === undefined || !isJsonObject(schema) || OPAQUE_KEYWORDS.some((keyword) => keyword in schema)) return false;
  const needed = typeof step === "number" ? "array" : "object";
  if ((schema.type ?? needed) !== needed) return false;
  if (typeof step === "number") return rulesOut(schema.items, rest);
  if (!isJsonObject(schema.properties)) return false;
  if (Object.hasOwn(schema.properties, step)) return rulesOut(schema.properties[step], rest);
  return schema.patternProperties === undefined && !schema.additionalProperties;
}

function faultOf(attempt: () => unknown): string | undefined {
  try {
    attempt();
    return undefined;
  } catch (error) {
    return describeError(error);
  }
}
