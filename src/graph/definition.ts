import { readSpec } from "../agent/spec.ts";
import { type Definition, isDefinition } from "../kernel/definition.ts";
import type { RunView } from "../kernel/run-view.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { assert } from "../log/errors.ts";
import { hashJson } from "../log/json/canonical.ts";
import type { Schema } from "../tools/schema.ts";
import { replayingDriver } from "../workflow/driver.ts";
import { childDocument, nodesOfRun } from "./bodies.ts";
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

type Walked = { walked: GraphDocument; cast: Cast };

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

  /** A run keeps the document that it began with, unless it is given this one. */
  async function prepare(run: RunView<AgentEvent>): Promise<Walked> {
    if (run.segment.edited || run.row.definition === hash) return castFor(run, name, document, resources, bodies);
    const stored: GraphDocument = JSON.parse(await run.document(run.row.definition));
    const inherited = resources.withStandIns(successors(stored, document));
    return castFor(run, name, stored, inherited, mapBodies(name, stored, inherited));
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

async function castFor(
  run: RunView<AgentEvent>,
  name: string,
  walked: GraphDocument,
  resources: Resources,
  bodies: ReadonlyMap<MapNode, Definition>,
): Promise<Walked> {
  resources.require(walked, name);
  const agents = new Map<string, NodeAgent>();
  for (const hash of new Set(allNodes(walked).flatMap((node) => agentHashOf(node) ?? []))) {
    const agent = known(resources.agent(hash));
    agents.set(hash, { agent, spec: agent.hash === hash ? undefined : await readSpec(run, hash) });
  }
  const cast: Cast = {
    agent: (hash) => known(agents.get(hash)),
    callable: (tool) => known(resources.callable(tool)),
    body: (map) => known(bodies.get(map)),
  };
  return { walked, cast };
}

/** Editing an agent changes its hash. Its successor is the agent that the node of the same id now has. */
function successors(stored: GraphDocument, loaded: GraphDocument): Map<string, string> {
  const current = new Map<string, string | undefined>();
  for (const node of allNodes(loaded)) {
    const [{ id }, hash] = [node.payload, agentHashOf(node)];
    // Subgraphs may use an id again, and then it tells nothing.
    if (hash !== undefined) current.set(id, current.has(id) && current.get(id) !== hash ? undefined : hash);
  }
  return new Map(
    allNodes(stored).flatMap((node): [string, string][] => {
      const [before, now] = [agentHashOf(node), current.get(node.payload.id)];
      return before === undefined || now === undefined ? [] : [[before, now]];
    }),
  );
}

/** What each map of a document runs as its children, those of its folds' subgraphs included. */
function mapBodies(name: string, document: GraphDocument, resources: Resources): Map<MapNode, Definition> {
  const nodes = nodesById(document);
  const bodies = new Map<MapNode, Definition>();
  for (const { kind, payload } of nodesOfRun(document, nodes)) {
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
