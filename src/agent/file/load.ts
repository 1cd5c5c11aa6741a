import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { basename, dirname, extname, resolve } from "node:path";
import { hashInput } from "../../kernel/new-run.ts";
import { KeelsonError } from "../../log/errors.ts";
import { isJsonObject, type JsonObject } from "../../log/json/value.ts";
import { readBlob } from "../../store/large-values.ts";
import type { Store } from "../../store/store.ts";
import { maskCredentials, namesSecret } from "../../tools/credentials.ts";
import { readTextFile } from "../../tools/files.ts";
import { type McpCapability, type McpConnection, type McpOptions, mcp } from "../../tools/mcp.ts";
import { type Agent, type AgentOptions, agent } from "../agent.ts";
import { type Environment, openModel } from "./endpoint.ts";
import { type AgentFile, invalidFile, parseAgentFile, parseData, withUnixLines } from "./schema.ts";

/** An agent from a file. `close` stops its MCP servers. */
export type LoadedAgent = Agent<unknown, unknown> & { close(): Promise<void> };

export interface LoadOptions {
  /** Default: `process.env`. */
  env?: Environment;
  /** False to look at the agent without running it: no key or provider package is needed. */
  needsKey?: boolean;
  /** False to leave the MCP servers alone. The tools, and so the hash, then lack theirs. */
  connect?: boolean;
}

/** An agent file with the files that it names read in. `file` is left out when it may hold a secret. */
type AgentSource = { path: string; name: string; file?: AgentFile; locks?: McpCapability[][] };

type Server = AgentFile["mcp_servers"][number];

const URL_WITH_QUERY = /:\/\/.*\?/;

export async function loadAgentFile(path: string, options: LoadOptions = {}): Promise<LoadedAgent> {
  const file = await readAgentFile(path);
  return build(resolve(path), file, await readLock(path, file), options);
}

/**
 * Rebuilds an agent that was started from a file: from that file if it is still there, else from the copy stored with
 * its runs. Undefined for an agent that was defined in code. Without `rootId`, the latest run with this hash counts.
 * `lastPath` picks among several files that the run was given.
 */
export async function reviveAgent(
  store: Store,
  hash: string,
  { rootId, lastPath, ...options }: LoadOptions & { rootId?: string; lastPath?: string } = {},
): Promise<LoadedAgent | undefined> {
  const holder = rootId ?? (await latestRootOf(store, hash));
  const held = holder === undefined ? [] : await store.blobsOf(holder);
  const blobs = await Promise.all(
    held.filter((blob) => blob.startsWith(sourcePrefix(hash))).map((blob) => readBlob(store, blob)),
  );
  const sources = blobs.map((bytes): AgentSource => JSON.parse(Buffer.from(bytes).toString()));
  const source = sources.find(({ path }) => path === lastPath) ?? sources[0];
  if (source === undefined) return undefined;
  const { path, name, file, locks } = source;
  if (file && !existsSync(path)) return build(path, file, locks, options);
  const current = await readAgentFile(path);
  return build(path, { ...current, name }, await readLock(path, current), options);
}

async function latestRootOf(store: Store, hash: string): Promise<string | undefined> {
  for (let after: number | undefined; ; ) {
    const page = await store.runs({ kind: "agent", after, limit: 500 });
    const run = page.find(({ definition }) => definition === hash);
    if (run || page.length === 0) return run?.rootId;
    after = page.at(-1)?.serial;
  }
}

/** Two files with one hash may differ in their endpoint or servers, so a source's own hash follows this. */
function sourcePrefix(agentHash: string): string {
  return `${agentHash}/source/`;
}

/** Pins what the file's MCP servers offer now. From then on a server that differs is refused. */
export async function lockAgentFile(
  path: string,
  env: Environment = process.env,
): Promise<{ path: string; tools: number }> {
  const servers = await connectAll(resolve(path), await readAgentFile(path), undefined, env);
  await closeAll(servers);
  const locks = servers.map(({ capabilities }) => capabilities);
  await writeFile(lockPath(path), `${JSON.stringify({ mcp_servers: locks }, null, 2)}\n`);
  return { path: lockPath(path), tools: locks.flat().length };
}

async function readAgentFile(path: string): Promise<AgentFile> {
  const file = parseAgentFile(await readTextFile(path), path);
  if (file.wasm_tools.length > 0)
    throw invalidFile(path, "Keelson does not run wasm_tools.", "Offer those tools from an MCP server instead.");
  const read = (named: string): Promise<string> => readTextFile(resolve(dirname(path), named));
  if (file.system_prompt_path !== null) file.system_prompt = withUnixLines(await read(file.system_prompt_path));
  if (file.output_schema_path !== null) {
    const schema = parseData(await read(file.output_schema_path), file.output_schema_path);
    if (!isJsonObject(schema)) throw invalidFile(path, "output_schema_path holds no object.", "Give a JSON Schema.");
    file.output_schema = schema;
  }
  return file;
}

function lockPath(path: string): string {
  return `${path.slice(0, path.length - extname(path).length)}.lock.json`;
}

async function readLock(path: string, file: AgentFile): Promise<McpCapability[][] | undefined> {
  if (!existsSync(lockPath(path))) return undefined;
  const locks = (parseData(await readTextFile(lockPath(path)), lockPath(path)) as JsonObject | null)?.mcp_servers;
  const isLock = (lock: unknown): boolean => Array.isArray(lock) && lock.every(isJsonObject);
  if (Array.isArray(locks) && locks.length === file.mcp_servers.length && locks.every(isLock))
    return locks as unknown as McpCapability[][];
  throw new KeelsonError("capability_drift", {
    message: `${lockPath(path)} does not list the ${file.mcp_servers.length} MCP server(s) of ${path}.`,
    hint: `Lock it again: keelson lock ${path}`,
  });
}

async function build(
  path: string,
  file: AgentFile,
  locks: McpCapability[][] | undefined,
  { env = process.env, needsKey = true, connect = true }: LoadOptions,
): Promise<LoadedAgent> {
  const model = await openModel(file, env, needsKey);
  const servers = connect ? await connectAll(path, file, locks, env) : [];
  const name = file.name ?? basename(path, extname(path));
  const source: AgentSource = mayHoldSecret(file) ? { path, name } : { path, name, file, locks };
  try {
    const defined = agent({ ...settingsOf(file), name, model, tools: servers.flatMap(({ tools }) => tools) });
    const text = JSON.stringify(source);
    const documents = [
      ...(defined.driver.documents ?? []),
      { hash: sourcePrefix(defined.hash) + hashInput(text), text },
    ];
    return { ...defined, driver: { ...defined.driver, documents }, close: () => closeAll(servers) };
  } catch (error) {
    await closeAll(servers);
    throw error;
  }
}

function settingsOf({ llm, budgets, pricing, ...file }: AgentFile): Omit<AgentOptions, "name" | "model"> {
  return {
    description: file.description,
    instructions: file.system_prompt ?? undefined,
    outputSchema: file.output_schema ?? undefined,
    maxOutputTokens: file.max_response_tokens ?? undefined,
    recordPrompts: file.record_prompts ?? undefined,
    stream: llm.stream,
    temperature: llm.temperature,
    providerOptions: llm.provider_options,
    retry: { attempts: (llm.max_retries ?? 2) + 1 },
    timeout: (llm.timeout_seconds ?? 60) * 1000,
    budget: {
      steps: budgets.steps ?? undefined,
      tokens: budgets.tokens ?? undefined,
      costUsd: budgets.cost_usd ?? undefined,
      wallTime: budgets.wall_time_seconds === null ? undefined : budgets.wall_time_seconds * 1000,
    },
    pricing: pricing
      ? {
          inputPerMtok: pricing.input_per_mtok,
          outputPerMtok: pricing.output_per_mtok,
          cacheReadPerMtok: pricing.cache_read_per_mtok,
          cacheWritePerMtok: pricing.cache_write_per_mtok,
        }
      : undefined,
  };
}

function mayHoldSecret({ llm, mcp_servers }: AgentFile): boolean {
  const texts = [llm.base_url, ...mcp_servers.flatMap(({ url, args }) => [url, ...args])];
  return (
    llm.provider_options !== undefined ||
    mcp_servers.some(({ env }) => Object.keys(env).length > 0) ||
    texts.some((text) => text && (namesSecret(text) || URL_WITH_QUERY.test(text) || maskCredentials(text) !== text))
  );
}

async function connectAll(
  path: string,
  file: AgentFile,
  locks: McpCapability[][] | undefined,
  env: Environment,
): Promise<McpConnection[]> {
  const settings = file.mcp_servers.map((server, at) => ({ ...mcpOptions(server, path, env), lock: locks?.[at] }));
  const outcomes = await Promise.allSettled(settings.map(mcp));
  const servers = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
  const failed = outcomes.find((outcome) => outcome.status === "rejected");
  if (failed === undefined) return servers;
  await closeAll(servers);
  throw failed.reason;
}

async function closeAll(servers: McpConnection[]): Promise<void> {
  await Promise.all(servers.map((server) => server.close()));
}

function mcpOptions(server: Server, path: string, env: Environment): McpOptions {
  const valueFor = (name: string): string => {
    const value = env[name];
    if (value) return value;
    throw new KeelsonError("missing_variable", {
      message: `${name} is not set, and an MCP server of ${path} needs it.`,
      hint: `Run: export ${name}=<its value>`,
    });
  };
  const shared = {
    only: server.only,
    approval: server.approval,
    effectOverrides: server.effect_overrides,
    idempotencyKeys: server.idempotency_keys,
    timeout: server.timeout_seconds && server.timeout_seconds * 1000,
  };
  if (server.url !== null) {
    const token = server.bearer_token_env && valueFor(server.bearer_token_env);
    return { ...shared, url: server.url, headers: token ? { authorization: `Bearer ${token}` } : {} };
  }
  const passed = Object.fromEntries((server.pass_env ?? []).map((name) => [name, valueFor(name)]));
  const cwd = existsSync(dirname(path)) ? dirname(path) : undefined;
  return { ...shared, command: server.command ?? "", args: server.args, env: { ...server.env, ...passed }, cwd };
}
