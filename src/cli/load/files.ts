import { extname, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Option } from "commander";
import type { RunState } from "../../engine/state.ts";
import type { Definition } from "../../kernel/definition.ts";
import { KeelsonError } from "../../log/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../log/json/value.ts";
import { readTextFile } from "../../tools/files.ts";
import type { Cli } from "../cli.ts";
import { loader as agent } from "./agent.ts";
import { loader as flow } from "./flow.ts";
import { loader as graph } from "./graph.ts";
import { type LoadContext, type Loaded, type Loader, notStored, type Settings } from "./loader.ts";
import { loader as module } from "./module.ts";

type FileKind = "module" | "agent" | "graph" | "flow";
type Source = { loader: FileKind; path?: string; memory?: Json };
type Purpose = LoadContext["purpose"];

const LOADERS: Record<FileKind, Loader> = { module, agent, graph, flow };

function optionsOf(which: "options" | "runOptions" | "checkOptions"): Option[] {
  return Object.values(LOADERS).flatMap((loader) => loader[which] ?? []);
}

export const LOAD_OPTIONS = optionsOf("options");
export const RUN_OPTIONS = optionsOf("runOptions");
export const CHECK_OPTIONS = optionsOf("checkOptions");

export interface LoadedFile extends Loaded {
  /** What a run records, so that `loadForRun` can find its definition again. */
  source: JsonObject;
}

export interface LoadedForRun {
  definitions: Definition[];
  settings: Settings;
  /** The run's own. It is missing for a child run that only its parent's code knows. */
  definition: Definition | undefined;
  /** Set when a file was given, or flags that the run is to remember. */
  source?: JsonObject;
  state: RunState;
}

/** By the name where that tells, else by a key that only one kind has. The kind's own loader finds any fault. */
export async function fileKind(path: string): Promise<FileKind> {
  if (/\.[cm]?[jt]s$/i.test(path)) return "module";
  if (/\.toml$/i.test(path)) return "agent";
  if (/\.(flow\.(ya?ml|json)|ir\.json)$/i.test(path)) return "flow";
  if (/\.graph\.(ya?ml|json)$/i.test(path)) return "graph";
  const text = await readTextFile(path);
  const keys = /\.json$/i.test(path)
    ? jsonKeys(text)
    : /\.ya?ml$/i.test(path)
      ? matches(text, /^["']?(\w+)["']? *:/gm)
      : [];
  const has = (...names: string[]): boolean => names.some((name) => keys.includes(name));
  if (has("nodes", "edges")) return "graph";
  if (has("flow", "irVersion", "pointlockBundle")) return "flow";
  if (has("model", "system_prompt", "mcp_servers") && extname(path).toLowerCase() === ".json") return "agent";
  if (has("steps")) return "flow";
  throw new KeelsonError("invalid_file", {
    message: `${path} is not a module, an agent file, a graph or a flow.`,
    hint: 'A module ends in .ts or .js. An agent file is TOML or JSON with "model". A graph has "nodes" and a flow has "flow", in YAML or JSON.',
  });
}

export async function loadFile(
  cli: Cli,
  path: string,
  flags: object,
  purpose: Purpose = "run",
  earlier?: Source,
): Promise<LoadedFile> {
  const kind = await fileKind(path);
  const context = {
    cli,
    flags: flags as never,
    purpose,
    memory: earlier?.loader === kind ? earlier.memory : undefined,
  };
  const loaded = await LOADERS[kind].load(path, context);
  const { definitions, memory, preferred = kind === "module" ? undefined : definitions[0] } = loaded;
  return {
    ...loaded,
    preferred,
    source: { loader: kind, path: resolve(path), ...(memory !== undefined && { memory }) },
  };
}

export async function loadFiles(
  cli: Cli,
  paths: string[],
  flags: object,
  purpose: Purpose = "run",
): Promise<{ definitions: Definition[]; settings: Settings }> {
  const files: Loaded[] = [];
  for (const path of paths) files.push(await loadFile(cli, path, flags, purpose));
  const definitions = [...new Set(files.flatMap((file) => file.definitions))];
  return { definitions, settings: files.reduce<Settings>((merged, { settings }) => merge(merged, settings), {}) };
}

/** The definitions for an existing run: from `file` if it is given, else from what the run recorded. */
export async function loadForRun(
  cli: Cli,
  runId: string,
  file: string | undefined,
  flags: object,
  purpose: Purpose = "run",
): Promise<LoadedForRun> {
  // A module may export the codec without which the run cannot be read, so it comes first.
  const code = file !== undefined && (await fileKind(file)) === "module" ? await loadFile(cli, file, flags) : undefined;
  const engine = await cli.read({ codec: code?.settings?.codec });
  const state = await engine.run(runId).state();
  const given = code ?? (file === undefined ? undefined : await loadFile(cli, file, flags, purpose, originOf(state)));
  const revive = async (): Promise<Loaded> => {
    const root = state.rootId === runId ? state : await engine.run(state.rootId).state();
    const { loader, path, memory } = originOf(root) ?? storedOrigin(cli, root);
    const origin = { path, memory, hash: root.definition, runId: root.id, engine };
    return LOADERS[loader].revive(origin, { cli, flags: flags as never, purpose });
  };
  const { definitions, settings = {}, memory } = given ?? (await revive());
  const definition = definitionOf(state, definitions);
  if (definition || state.parentId !== undefined)
    return { definitions, settings, definition, state, source: given?.source ?? amendedSource(state, memory) };
  throw new KeelsonError("invalid_definition", {
    message: `Run ${runId} is of the ${state.kind} "${state.name}", which ${file ?? "the file that started it"} does not hold.`,
    hint: `Give the file that does: ${cli.commandOn("resume", [runId, "FILE"])}`,
  });
}

/** Undefined unless the run was started from a file. */
export function originOf({ source }: RunState): Source | undefined {
  return isJsonObject(source) && Object.hasOwn(LOADERS, String(source.loader)) ? (source as Source) : undefined;
}

function amendedSource(run: RunState, memory: Json | undefined): JsonObject | undefined {
  const origin = originOf(run);
  if (origin === undefined || memory === undefined || run.kind !== "flow" || run.parentId !== undefined)
    return undefined;
  return isDeepStrictEqual(memory, origin.memory) ? undefined : { ...origin, memory };
}

function storedOrigin(cli: Cli, run: RunState): Source {
  if (run.imported) {
    throw new KeelsonError("imported_run", {
      message: `Run ${run.id} was imported, so it can be read but not moved on.`,
      hint: "Act on it in the store that it came from.",
    });
  }
  if (run.kind === "workflow") throw notStored(cli, run.id);
  return { loader: run.kind };
}

function definitionOf(run: RunState, definitions: Definition[]): Definition | undefined {
  const ofKind = definitions.filter(({ kind }) => kind === run.kind);
  const named = ofKind.filter(({ name }) => name === run.name);
  const exact = named.find(({ driver }) => driver.hash === run.definition) ?? named[0];
  // A graph or an agent may be named after its file, so an edited copy has another name.
  const mayBeRenamed = run.kind !== "workflow" && run.parentId === undefined && ofKind[0] === definitions[0];
  return exact ?? (mayBeRenamed ? ofKind[0] : undefined);
}

function merge(earlier: Settings, later: Settings = {}): Settings {
  for (const name of ["codec", "secrets"] as const) {
    if (!earlier[name] || !later[name] || earlier[name] === later[name]) continue;
    throw new KeelsonError("invalid_module", {
      message: `Two of the modules export "${name}", and an engine has only one.`,
      hint: "Export it from one module alone.",
    });
  }
  const schedules = [...new Set([...(earlier.schedules ?? []), ...(later.schedules ?? [])])];
  return { ...earlier, ...later, queues: { ...earlier.queues, ...later.queues }, schedules };
}

function jsonKeys(text: string): string[] {
  try {
    return Object.keys(JSON.parse(text));
  } catch {
    return matches(text, /\b(\w+)["']? *:/g);
  }
}

function matches(text: string, pattern: RegExp): string[] {
  return Array.from(text.slice(0, 65_536).matchAll(pattern), ([, key]) => String(key));
}
