import { extname } from "node:path";
import { parse as parseToml, TomlError } from "smol-toml";
import * as z from "zod";
import { describeError, KeelsonError } from "../../log/errors.ts";
import { parseExact, toPlainJson } from "../../log/json/exact.ts";
import type { JsonObject } from "../../log/json/value.ts";
import { nearest } from "../../log/suggest.ts";

const MAX_FILE_BYTES = 4 * 1024 * 1024;

const unset = <Type extends z.ZodType>(type: Type) => type.nullable().default(null);

/** A table that refuses unknown keys, and names the one that was probably meant. */
function table<Shape extends z.ZodRawShape>(shape: Shape) {
  const keys = Object.keys(shape);
  const refusal = (key: string): string => {
    const meant = nearest(key, keys);
    return `unknown key ${JSON.stringify(key)} (${meant ? `did you mean "${meant}"?` : `known: ${keys.join(", ")}`})`;
  };
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? issue.keys.map(refusal).join("; ") : undefined),
  });
}

const word = z.string().regex(/\S/, "must not be blank");
const variable = z.string().regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable, not its value");
const url = z.url({ protocol: /^https?$/, error: "must be an http:// or https:// URL" });
const count = z.int().nonnegative();
const amount = z.number().nonnegative();
const seconds = z.number().positive().max(1e6);
const effect = z.enum(["read", "idempotent", "write"]);
const keyPath = z.string().regex(/^[^.]+(\.[^.]+)*$/, 'must be a dotted path into the input, such as "order.id"');
const jsonObject = z.record(z.string(), z.json()) as z.ZodType<JsonObject>;

const llm = table({
  provider: z.enum(["anthropic", "openai-compatible"]).optional(),
  base_url: unset(url),
  base_url_env: unset(variable),
  api_key_env: unset(variable),
  api_key_kind: z.enum(["api_key", "oauth"]).default("api_key"),
  max_retries: unset(count),
  timeout_seconds: unset(seconds),
  stream: z.boolean().optional(),
  temperature: amount.optional(),
  provider_options: z.record(z.string(), jsonObject).optional(),
});

const mcpServer = table({
  command: unset(word),
  args: z.array(z.string()).default([]),
  env: z.record(z.string(), z.string()).default({}),
  pass_env: z.array(variable).optional(),
  url: unset(url),
  bearer_token_env: unset(variable),
  only: z.array(word).optional(),
  approval: z.array(word).optional(),
  effect_overrides: z.record(z.string(), effect).default({}),
  idempotency_keys: z.record(z.string(), keyPath).default({}),
  timeout_seconds: seconds.optional(),
})
  .refine((server) => (server.command === null) !== (server.url === null), "needs either command or url, not both")
  .refine(
    ({ url, args, env, pass_env = [] }) =>
      url === null || args.length + Object.keys(env).length + pass_env.length === 0,
    "args, env and pass_env go with command, not with url",
  )
  .refine((server) => server.url !== null || server.bearer_token_env === null, "bearer_token_env goes with url");

// Read so that a file with these is understood, and then refused for the right reason.
const wasmTool = table({
  path: word,
  name: word,
  description: z.string(),
  effect,
  input_schema: unset(z.string()),
  input_schema_path: unset(word),
  sha256: unset(word),
  idempotency_key: unset(keyPath),
  limits: table({ wall_time_ms: unset(count), memory_bytes: unset(count), fuel: unset(count) }).prefault({}),
  grants: table({ preopen: z.array(jsonObject).default([]) }).prefault({}),
});

const agentFile = table({
  model: word,
  name: unset(word.refine((name) => [...name].length <= 64, "must have at most 64 characters")),
  description: z.string().optional(),
  system_prompt: unset(z.string()),
  system_prompt_path: unset(word),
  output_schema: unset(jsonObject),
  output_schema_path: unset(word),
  max_response_tokens: unset(z.int().positive()),
  record_prompts: unset(z.boolean()),
  llm: llm.prefault({}),
  budgets: table({
    steps: unset(count),
    tokens: unset(count),
    cost_usd: unset(amount),
    wall_time_seconds: unset(amount),
  }).prefault({}),
  pricing: unset(
    table({
      input_per_mtok: amount,
      output_per_mtok: amount,
      cache_read_per_mtok: amount.optional(),
      cache_write_per_mtok: amount.optional(),
    }),
  ),
  mcp_servers: z.array(mcpServer, "must be a list; in TOML, begin each server with [[mcp_servers]]").default([]),
  wasm_tools: z.array(wasmTool).default([]),
})
  .refine(
    (file) => file.system_prompt === null || file.system_prompt_path === null,
    "give system_prompt or system_prompt_path, not both",
  )
  .refine(
    (file) => file.output_schema === null || file.output_schema_path === null,
    "give output_schema or output_schema_path, not both",
  );

/** An agent file with every key present; one that was left out is null or empty. */
export type AgentFile = z.output<typeof agentFile>;

/** Reads JSON when the name ends in .json, else TOML. Throws `invalid_agent_file` with every fault. */
export function parseAgentFile(text: string, path: string): AgentFile {
  if (Buffer.byteLength(text) > MAX_FILE_BYTES)
    throw invalidFile(path, "it is larger than 4 MiB.", "Move the prompt to a file named by system_prompt_path.");
  const parsed = agentFile.safeParse(parseData(text, path), { error: plainWords });
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map(({ path, message }) =>
    path.length === 0 ? message : `${z.core.toDotPath(path)}: ${message}`,
  );
  throw invalidFile(path, faults.slice(0, 20).join("\n  "), "Correct it, then try: keelson check FILE");
}

export function invalidFile(path: string, fault: string, hint: string): KeelsonError {
  return new KeelsonError("invalid_agent_file", { message: `${path} is not a usable agent file:\n  ${fault}`, hint });
}

export function parseData(text: string, path: string): unknown {
  const isJson = extname(path).toLowerCase() === ".json";
  try {
    return isJson ? toPlainJson(parseExact(text)) : parseToml(withUnixLines(text));
  } catch (error) {
    // The TOML message goes on to quote the file, which may hold a secret.
    const [reason] = describeError(error).split("\n");
    const place = error instanceof TomlError ? `line ${error.line}, column ${error.column}: ` : "";
    throw invalidFile(path, `${place}${reason}`, `Correct the ${isJson ? "JSON" : "TOML"} syntax there.`);
  }
}

/** A prompt, and so the agent's hash, must not depend on how an editor or git ends lines. */
export function withUnixLines(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

function plainWords(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== "invalid_type") return undefined;
  if (issue.input === undefined) return "is missing";
  const quoted = typeof issue.input === "string" && ["number", "int", "boolean"].includes(issue.expected);
  return quoted
    ? `must be a ${issue.expected === "boolean" ? "boolean" : "number"}, written without quotes`
    : undefined;
}
