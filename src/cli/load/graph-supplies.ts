import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Agent, isAgent } from "../../agent/agent.ts";
import type { RunState } from "../../engine/state.ts";
import { defineGraph, type StoredGraph } from "../../graph/definition.ts";
import { type Callable, Resources } from "../../graph/resources.ts";
import { isDefinition } from "../../kernel/definition.ts";
import { isKeelsonError } from "../../log/errors.ts";
import type { Json } from "../../log/json/value.ts";
import type { Tool } from "../../tools/tool.ts";
import { usageError } from "../verb.ts";
import { loader as agentLoader } from "./agent.ts";
import { fileKind, loadFile, originOf } from "./files.ts";
import { loader as flowLoader } from "./flow.ts";
import type { LoadContext, Loaded, Origin } from "./loader.ts";
import { importModule, settingsOf } from "./module.ts";

export interface SupplyFlags {
  agent?: string[];
  tools?: string[];
  /** `check --runs`, which replays the graph and so needs all that a run does. */
  runs?: boolean;
}

/** A file that a graph draws on, as a run records it. */
type Source = { loader: string; path: string; memory?: Json; hash?: string };
/** `agents` has the name of the agent behind each hash, by which an edited one is recognised. */
type Memory = { sources: Source[]; agents: Record<string, string> };
type Supply = Loaded & { tools?: Tool[]; source: Source };
type Context = LoadContext<SupplyFlags>;

/**
 * Makes a document runnable, from the flags, else from what an earlier run of it recorded, else from agents that
 * have run in the store. What is still lacking is an error, except when the graph is only inspected.
 */
export async function supplyGraph(
  name: string,
  graph: StoredGraph,
  context: Context,
  origin?: Origin,
): Promise<Loaded & { lacking: string[] }> {
  const { sources = [], agents: names = {} } = (context.memory ?? {}) as Partial<Memory>;
  const { agent = [], tools = [] } = context.flags;
  const given = new Set([...agent, ...tools].map((path) => resolve(path)));
  const recorded = new Map(sources.map((source) => [source.path, source]));
  const supplies: Supply[] = [];
  for (const path of given) supplies.push(await load(path, recorded.get(path), context));
  for (const [path, earlier] of recorded) {
    // Agents and flows are in the store, but a module that has moved can only be given again.
    const needsFile = origin === undefined || earlier.loader === "module";
    if (given.has(path) || (given.size > 0 && needsFile && !existsSync(path))) continue;
    const supply = await (origin ? revive(earlier, origin, context) : load(path, earlier, context));
    supplies.push(withoutReplaced(supply, supplies));
  }
  const unknown = resourcesOf(supplies, names).lacking(graph.document);
  supplies.push(...(await storedAgents(new Set(unknown.flatMap(({ hash }) => hash ?? [])), context)));

  const resources = resourcesOf(supplies, origin ? names : {});
  if (context.purpose === "run" || context.flags.runs) resources.require(graph.document, name);
  const agents = supplies.flatMap(({ definitions }) => definitions.filter(isAgent));
  const memory: Memory = {
    sources: supplies.map(({ source }) => source),
    agents: Object.fromEntries(agents.map((one) => [one.hash, one.name])),
  };
  return {
    definitions: [defineGraph({ name }, graph, resources)],
    settings: Object.assign({}, ...supplies.toReversed().map(({ settings }) => settings)),
    memory,
    lacking: resources.lacking(graph.document).map(({ text }) => text),
  };
}

/** Files are recorded newest first, and what a newer one has replaces its namesake in an older one. */
function withoutReplaced(supply: Supply, newer: Supply[]): Supply {
  const taken = new Set(newer.flatMap(({ tools = [], definitions }) => [...tools, ...definitions].map(labelOf)));
  const isKept = (one: Callable): boolean => !taken.has(labelOf(one));
  return { ...supply, tools: supply.tools?.filter(isKept), definitions: supply.definitions.filter(isKept) };
}

/** What a node calls it. */
function labelOf(one: Callable): string {
  return isAgent(one) ? one.hash : one.name;
}

function resourcesOf(supplies: Supply[], names: Memory["agents"]): Resources {
  const definitions = supplies.flatMap((supply) => supply.definitions);
  const standIns = Object.entries(names).flatMap(([hash, name]): [string, Agent][] => {
    const successor = definitions.filter(isAgent).find((agent) => agent.name === name);
    return successor ? [[hash, successor]] : [];
  });
  for (const {
    source,
    definitions: [revived],
  } of supplies) {
    if (source.loader === "agent" && source.hash && revived && isAgent(revived)) standIns.push([source.hash, revived]);
  }
  return new Resources({ tools: supplies.flatMap(({ tools = [] }) => tools), definitions }, new Map(standIns));
}

async function load(path: string, earlier: Source | undefined, { cli, flags, purpose }: Context): Promise<Supply> {
  const kind = await fileKind(path);
  if (kind === "module") return loadModule(path);
  if (kind === "graph") {
    throw usageError(
      `${path} is a graph, which --agent and --tools do not take.`,
      "Export loadGraph(…) from a module.",
    );
  }
  const loaded = await loadFile(cli, path, flags, purpose, earlier && { loader: kind, memory: earlier.memory });
  return { ...loaded, source: { loader: kind, path, memory: loaded.memory, hash: loaded.definitions[0]?.driver.hash } };
}

async function revive(source: Source, origin: Origin, context: Context): Promise<Supply> {
  const { loader, path, memory, hash = "" } = source;
  if (loader === "module") return loadModule(path);
  const { revive } = loader === "agent" ? agentLoader : flowLoader;
  return { ...(await revive({ ...origin, path, memory, hash }, context as LoadContext<never>)), source };
}

async function loadModule(path: string): Promise<Supply> {
  const exported = await importModule(path);
  const values = [...new Set(Object.values(exported).flat())];
  const isTool = (value: unknown): value is Tool =>
    typeof Object(value).execute === "function" && "effect" in Object(value);
  const source = { loader: "module", path };
  return {
    definitions: values.filter(isDefinition),
    tools: values.filter(isTool),
    settings: settingsOf(exported),
    source,
  };
}

/** Each comes back the way its own latest run would. */
async function storedAgents(wanted: Set<string>, context: Context): Promise<Supply[]> {
  const engine = wanted.size === 0 ? undefined : await context.cli.read().catch(unlessNoStore);
  const found: Supply[] = [];
  if (engine === undefined) return found;
  let cursor: string | undefined;
  do {
    const page = await engine.list({ kind: "agent", parentId: null, limit: 1000, cursor });
    for (const run of page.runs) {
      const source = sourceOf(run);
      if (source === undefined || !wanted.delete(run.definition)) continue;
      const origin = { path: source.path, memory: source.memory, hash: run.definition, runId: run.id, engine };
      found.push(await revive(source, origin, context));
    }
    cursor = page.cursor;
  } while (cursor && wanted.size > 0);
  return found;
}

function sourceOf(run: RunState): Source | undefined {
  const { loader, path, memory } = originOf(run) ?? {};
  return loader === undefined || path === undefined ? undefined : { loader, path, memory, hash: run.definition };
}

function unlessNoStore(error: unknown): undefined {
  if (!isKeelsonError(error, "store_missing")) throw error;
}
