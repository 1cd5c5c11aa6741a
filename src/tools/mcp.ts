import type { CallToolResult, Tool as ListedTool } from "@modelcontextprotocol/client";
import type { Effect } from "../kernel/effect.ts";
import { InDoubt, NotApplied } from "../kernel/effect-errors.ts";
import { causeChain, describeError, isKeelsonError, KeelsonError } from "../log/errors.ts";
import type { JsonObject } from "../log/json/value.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { nearest } from "../log/suggest.ts";
import { driftError, findDrift } from "./lock.ts";
import { ANSWER_LOST, describeTarget, type McpSession, type McpTarget, openSession } from "./mcp-session.ts";
import { type Call, type CallPolicy, type Tool, tool } from "./tool.ts";

/** A tool as its server advertises it. A list of these is a lock. */
export interface McpCapability {
  name: string;
  description?: string;
  /** What the annotations say, before any override. */
  effect: Effect;
  inputSchema: JsonObject;
  outputSchema?: JsonObject;
}

export type McpOptions = McpTarget &
  Pick<CallPolicy, "timeout" | "retry"> & {
    /** The tools to offer. Default: all. */
    only?: readonly string[];
    /** Effects by tool name, for a server whose annotations are missing or not to be trusted. */
    effectOverrides?: Record<string, Effect>;
    /** By tool name, the dotted path to a cross-run key in its input. */
    idempotencyKeys?: Record<string, string>;
    /** The tools that a person must approve. */
    approval?: readonly string[];
    /** `capabilities` from an earlier connection. A server that differs is refused, on reconnecting too. */
    lock?: readonly McpCapability[];
  };

export interface McpConnection {
  readonly tools: Tool<JsonObject, CallToolResult>[];
  readonly capabilities: McpCapability[];
  /** Stops the server, or ends the session with it. */
  close(): Promise<void>;
}

const SETTINGS = ["only", "effectOverrides", "idempotencyKeys", "approval", "lock", "timeout", "retry"];
// The engine owns each attempt's deadline; this only keeps the client's own timer out of the way.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * Connects to an MCP server and gives its tools. A lost connection is opened again by the next call.
 *
 * @example
 * const files = await mcp({ command: "mcp-server-filesystem", args: ["./notes"], approval: ["move_file"] });
 * const librarian = agent({ name: "librarian", model, tools: files.tools });
 */
export async function mcp(options: McpOptions): Promise<McpConnection> {
  checkOptions(options);
  const link = new Link(options);
  const { listed } = await link.session();
  try {
    refuseUnknownNames(options, listed);
    const capabilities = offered(options, listed);
    const tools = capabilities.map((capability) => toTool(capability, options, link));
    return { tools, capabilities, close: () => link.close() };
  } catch (error) {
    await link.close();
    throw error;
  }
}

function checkOptions(options: McpOptions): void {
  const hasUrl = options?.url !== undefined;
  const known = [...(hasUrl ? ["url", "headers"] : ["command", "args", "env", "cwd", "url"]), ...SETTINGS];
  refuseUnknownKeys("invalid_option", hasUrl ? "mcp() with a url" : "mcp()", options, known);
  const { command, url, only = [], approval = [] } = options;
  if (typeof (url ?? command) === "string" && Array.isArray(only) && Array.isArray(approval)) return;
  throw new KeelsonError("invalid_option", {
    message: "mcp() needs a command or a url as text, and takes only and approval as lists of tool names.",
    hint: 'For example: mcp({ command: "mcp-server-filesystem", args: ["./notes"], approval: ["move_file"] })',
  });
}

class Link {
  readonly #options: McpOptions;
  #opening: Promise<McpSession> | undefined;
  #closed = false;

  constructor(options: McpOptions) {
    this.#options = options;
  }

  session(): Promise<McpSession> {
    if (this.#opening) return this.#opening;
    const opening = openLocked(this.#options);
    this.#opening = opening;
    const forget = (): void => {
      if (this.#opening === opening) this.#opening = undefined;
    };
    opening.then(({ client }) => {
      client.onclose = forget;
    }, forget);
    return opening;
  }

  async call(name: string, input: JsonObject, call: Call): Promise<CallToolResult> {
    const server = describeTarget(this.#options);
    if (this.#closed) throw new NotApplied(`The connection to the ${server} was closed.`, { retry: false });
    const session = await this.session().catch((cause: unknown) => {
      throw new NotApplied(`"${name}" was not sent`, { cause, retry: !isKeelsonError(cause, "capability_drift") });
    });
    const _meta = { "keelson/idempotencyKey": call.idempotencyKey, "keelson/callId": call.id };
    const headers = { "Idempotency-Key": encodeURI(call.idempotencyKey.toWellFormed()) };
    try {
      const limits = { signal: call.signal, timeout: LONGEST_TIMER_MS };
      const result = await session.client.callTool({ name, arguments: input, _meta }, { ...limits, headers });
      return session.secrets.redact(result as JsonObject) as CallToolResult;
    } catch (error) {
      if (call.signal.aborted) throw call.signal.reason;
      const { code, status = 0 } = error as { code?: unknown; status?: number };
      const said = session.secrets.redactText(describeError(error));
      // A JSON-RPC error is the server's own answer.
      if (typeof code === "number" && code !== ANSWER_LOST) throw Object.assign(new Error(said), { code });
      const sessionLost = status === 400 || status === 404;
      const unreachable = causeChain(error).some((link) => (link as { code?: unknown }).code === "ECONNREFUSED");
      if (sessionLost || unreachable) await session.client.close();
      if (unreachable || (status >= 400 && status < 500 && status !== 408))
        throw new NotApplied(`The ${server} did not take the call: ${said}`);
      throw new InDoubt(`The ${server} went away during "${name}": ${said}.${session.lastWords()}`);
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    const session = await this.#opening?.catch(() => undefined);
    await session?.client.close();
  }
}

async function openLocked(options: McpOptions): Promise<McpSession> {
  const session = await openSession(options);
  const drifts = options.lock ? findDrift(options.lock, offered(options, session.listed)) : [];
  if (drifts.length === 0) return session;
  await session.client.close();
  const hint = "If the change is meant, lock it again: keelson lock AGENT_FILE, or save `capabilities` as `lock`.";
  throw driftError(`The ${describeTarget(options)}`, drifts, hint);
}

function offered({ only }: McpOptions, listed: readonly ListedTool[]): McpCapability[] {
  return listed
    .filter(({ name }) => only?.includes(name) ?? true)
    .map(({ name, description, annotations, inputSchema, outputSchema }) => ({
      name,
      description,
      effect: annotations?.readOnlyHint ? "read" : annotations?.idempotentHint ? "idempotent" : "write",
      inputSchema: inputSchema as JsonObject,
      outputSchema: outputSchema as JsonObject | undefined,
    }));
}

/** A mistyped name would silently leave a tool without its approval, key or effect. */
function refuseUnknownNames(options: McpOptions, listed: readonly ListedTool[]): void {
  const { only = [], approval = [], effectOverrides = {}, idempotencyKeys = {} } = options;
  const names = listed.map(({ name }) => name);
  const named = [...only, ...approval, ...Object.keys(effectOverrides), ...Object.keys(idempotencyKeys)];
  const unknown = named.find((name) => !names.includes(name));
  if (unknown === undefined) return;
  const meant = nearest(unknown, names);
  throw new KeelsonError("unknown_tool", {
    message: `The ${describeTarget(options)} has no tool ${JSON.stringify(unknown)}.`,
    hint: meant === undefined ? `It has: ${names.join(", ") || "none"}.` : `Did you mean "${meant}"?`,
  });
}

function toTool(capability: McpCapability, options: McpOptions, link: Link): Tool<JsonObject, CallToolResult> {
  const { name } = capability;
  const setting = <Value>(table: Record<string, Value> = {}): Value | undefined =>
    Object.hasOwn(table, name) ? table[name] : undefined;
  return tool({
    ...capability,
    effect: setting(options.effectOverrides) ?? capability.effect,
    idempotencyKey: setting(options.idempotencyKeys),
    approval: options.approval?.includes(name),
    timeout: options.timeout,
    retry: options.retry,
    async execute(input: JsonObject, call: Call): Promise<CallToolResult> {
      const result = await link.call(name, input, call);
      if (!result.isError) return result;
      const said = result.content.flatMap((part) => (part.type === "text" ? [part.text] : []));
      throw new Error(said.join("\n") || `"${name}" reported an error`);
    },
  });
}
