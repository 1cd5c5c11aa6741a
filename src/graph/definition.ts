import { readSpec } from "../agent/spec.ts";
import { type Definition, isDefinition } from "../kernel/definition.ts";
import type { RunView } from "../kernel/run-view.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { assert } from "../log/errors.ts";
import { hashJson } from "../log/json/canonical.ts";
import type { Schema } from "../tools/schema.ts";
import { replayingDriver } from "../workflow/driver.ts";
import { childDocument } from "./bodies.ts";
import { allNodes, type GraphDocument, type MapNode, nodesById } from "./document.ts";
import { agentHashOf, type Callable, type Resources } from "./resources.ts";
import type { GraphSource } from "./source.ts";
import { type Cast, type NodeAgent, walk } from "./walk.ts";

export interface GraphIdentity<Input = unknown> {
  name: string;
  description?: string;
  /** Checks a run's input. It is not part of the document or its hash. */
  inputSchema?: Schema<Input, unknown>;
}

export interface Graph<Input = unknown> extends Definition<Input, unknown> {
  readonly kind: "graph";
  readonly document: GraphDocument;
  readonly hash: string;
  /** The tools and definitions that its nodes run. */
  readonly uses: readonly Callable[];
}

export type StoredGraph = Pick<GraphSource, "document" | "hash" | "text">;

/** A run whose nodes lack a tool or an agent is blocked before any of them runs. */
export function defineGraph<Input>(
  identity: GraphIdentity<Input>,
  source: StoredGraph,
  resources: Resources,
): Graph<Input> {
  const { name, description, inputSchema } = identity;
  const { document, hash, text } = source;
  const uses = resources.usedBy(document);
  const definitions = uses.filter(isDefinition);
  const bodies = mapBodies(name, document, resources);

  async function prepare(run: RunView<AgentEvent>): Promise<{ walked: GraphDocument; cast: Cast }> {
    const isOwn = run.segment.edited || run.row.definition === hash;
    const walked: GraphDocument = isOwn ? document : JSON.parse(await run.document(run.row.definition));
    const agents = await castAgents(run, walked, document, resources);
    resources.require(walked, name, (agentHash) => agents.has(agentHash));
    const mapped = isOwn ? bodies : mapBodies(name, walked, resources);
    const cast: Cast = {
      agent: (agentHash) => known(agents.get(agentHash)),
      callable: (tool) => known(resources.callable(tool)),
      body: (map) => known(mapped.get(map)),
    };
    return { walked, cast };
  }

  const driver = replayingDriver({
    name,
    key: `graph:${name}`,
    hash,
    head: "GraphRunStarted",
    inputSchema: inputSchema as Schema | undefined,
    documents: [{ hash, text }, ...definitions.flatMap(({ driver }) => driver.documents ?? [])],
    children: [...definitions, ...bodies.values()],
    prepare,
    body: (runtime, input, { walked, cast }) => walk(runtime, cast, walked, input),
  });
  return { kind: "graph", name, description, document, hash, uses, driver };
}

/** An agent that has been edited since the run began is played, under its stored prompt, by its successor. */
async function castAgents(
  run: RunView<AgentEvent>,
  walked: GraphDocument,
  loaded: GraphDocument,
  resources: Resources,
): Promise<Map<string, NodeAgent>> {
  const agents = new Map<string, NodeAgent>();
  for (const node of allNodes(walked)) {
    const hash = agentHashOf(node);
    if (hash === undefined || agents.has(hash)) continue;
    const agent = resources.agent(hash) ?? resources.agent(successorOf(node.payload.id, loaded) ?? "");
    if (agent) agents.set(hash, { agent, spec: agent.hash === hash ? undefined : await readSpec(run, hash) });
  }
  return agents;
}

function successorOf(id: string, loaded: GraphDocument): string | undefined {
  const namesakes = allNodes(loaded).filter(({ payload }) => payload.id === id);
  const [only, rival] = new Set(namesakes.map(agentHashOf));
  return rival === undefined ? only : undefined;
}

/** What each map of a document runs as its children, those of its folds' subgraphs included. */
function mapBodies(name: string, document: GraphDocument, resources: Resources): Map<MapNode, Definition> {
  const nodes = nodesById(document);
  const bodies = new Map<MapNode, Definition>();
  for (const { kind, payload } of document.nodes) {
    const path = `${name}/${payload.id}`;
    if (kind === "map") bodies.set(payload, bodyDefinition(path, childDocument(payload.body, nodes), resources));
    if (kind !== "fold" || payload.body.kind !== "subgraph") continue;
    for (const [map, body] of mapBodies(path, payload.body.value, resources)) bodies.set(map, body);
  }
  return bodies;
}

function bodyDefinition(name: string, document: GraphDocument, resources: Resources): Definition {
  const [first, second] = document.nodes;
  const isBare = first?.kind === "tool" && first.payload.input === undefined && second === undefined;
  const callable = isBare && resources.callable(first.payload.tool);
  if (isDefinition(callable)) return callable;
  return defineGraph({ name }, { document, hash: hashJson(document), text: JSON.stringify(document) }, resources);
}

function known<Value>(value: Value | undefined): Value {
  assert(value, "a node was walked without what it needs");
  return value;
}
