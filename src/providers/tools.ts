import type { Provider } from "../flow/provider.ts";
import type { Definition } from "../kernel/definition.ts";
import { toMs } from "../kernel/duration.ts";
import { hashInput } from "../kernel/new-run.ts";
import { assert, KeelsonError } from "../log/errors.ts";
import { isJsonObject } from "../log/json/value.ts";
import type { McpConnection, McpOptions } from "../tools/mcp.ts";
import { toJsonSchema } from "../tools/schema.ts";
import type { Call, Tool } from "../tools/tool.ts";
import { createContext, expectDefinition } from "../workflow/context.ts";
import { replayingDriver } from "../workflow/driver.ts";
import type { Action, ActionCall } from "./define/definition.ts";
import { provider } from "./define/provider.ts";
import { checkSettings } from "./settings.ts";

export interface ToolsSettings {
  /** Each is an action under its own name. One with `approval` or a cross-run key runs as a child run. */
  tools?: readonly Tool[];
  /** Agents, workflows, graphs and flows. Each is an action that runs it as a child run. */
  definitions?: readonly Definition[];
  /** MCP servers, started for each segment. Their tools are actions too. */
  mcp?: readonly McpOptions[];
}

type Servers = McpConnection[];

/**
 * The `tools` provider: Keelson tools, MCP tools and other definitions as actions.
 *
 * @example
 * tools({ tools: [refund], definitions: [triage], mcp: [{ command: "mcp-server-filesystem", args: ["."] }] });
 */
export function tools(settings: ToolsSettings = {}): Provider {
  checkSettings({ tools: settings });
  const { tools: own = [], definitions = [], mcp: servers = [] } = settings;
  refuseTwins([...own, ...definitions]);
  const children = [...definitions.map(expectDefinition), ...own.filter(needsRun).map(toChild)];
  const built = provider<Servers>({
    name: "tools",
    actions: {
      ...toActions(own.filter((tool) => !needsRun(tool))),
      ...Object.fromEntries(children.map((child) => [child.name, declareChild(child, own)])),
    },
    open: () => connect(servers),
    discover(connections) {
      const served = connections.flatMap((connection) => connection.tools as Tool[]);
      refuseTwins([...own, ...definitions, ...served]);
      return toActions(served);
    },
    close: disconnect,
  });
  return { ...built, children: Object.fromEntries(children.map((child) => [child.name, child])) };
}

async function connect(servers: readonly McpOptions[]): Promise<Servers> {
  const connections: Servers = [];
  try {
    for (const server of servers) connections.push(await (await import("../tools/mcp.ts")).mcp(server));
    return connections;
  } catch (error) {
    await disconnect(connections);
    throw error;
  }
}

async function disconnect(connections: Servers): Promise<void> {
  await Promise.all(connections.map((connection) => connection.close()));
}

function refuseTwins(named: readonly { name: string }[]): void {
  const seen = new Set<string>();
  const twin = named.find(({ name }) => seen.size === seen.add(name).size);
  if (!twin) return;
  throw new KeelsonError("invalid_provider", {
    message: `The tools provider has two actions named ${JSON.stringify(twin.name)}.`,
    hint: "Rename one, or leave it out with the MCP server's `only` option.",
  });
}

function toActions(list: readonly Tool[]): Record<string, Action<Servers>> {
  return Object.fromEntries(list.map((tool) => [tool.name, toAction(tool)]));
}

function toAction(tool: Tool): Action<Servers> {
  if (needsRun(tool))
    throw new KeelsonError("invalid_provider", {
      message: `The tool ${JSON.stringify(tool.name)} needs approval or has a cross-run key, which a plain action would skip.`,
      hint: "Connect to its server with `await mcp(…)` and list the result's tools under `tools`.",
    });
  const { timeout, reconcile } = tool;
  return {
    inputSchema: tool.inputSchema,
    outputSchema: tool.outputSchema,
    mutates: tool.effect !== "read",
    timeoutMs: () => (timeout === undefined ? undefined : toMs(timeout)),
    reconcileAfter: tool.reconcileAfter,
    execute: async (args, call) => described(tool, await tool.execute(args, toCall(call))),
    reconcile: reconcile && ((args, call) => reconcile.call(tool, args, toCall(call))),
  };
}

function needsRun({ approval, idempotencyKey }: Tool): boolean {
  return Boolean(approval) || idempotencyKey !== undefined;
}

/** Approvals and cross-run keys are recorded in an agent log, so such a call gets one of its own. */
function toChild(tool: Tool): Definition {
  const { name } = tool;
  const driver = replayingDriver({
    name,
    key: `tool:${name}`,
    hash: hashInput({ tool: name }),
    head: "RunStarted",
    inputSchema: tool.inputSchema && toJsonSchema(tool.inputSchema),
    body: async (runtime, input) => described(tool, await createContext(runtime).call(tool, input)),
  });
  return { kind: "workflow", name, description: tool.description, driver };
}

/** The runner starts a child itself. Its schema is attested so that a wrong argument does not compile. */
function declareChild({ name, driver }: Definition, own: readonly Tool[]): Action<Servers> {
  const schema = driver.inputSchema?.();
  return {
    inputSchema: isJsonObject(schema) && Object.keys(schema).length > 0 ? schema : undefined,
    mutates: own.some((tool) => tool.name === name && tool.effect !== "read"),
    execute: () => assert(false, `${name} is a child run`),
  };
}

/** The output schema of an MCP tool describes the structured part of its result. */
function described(tool: Tool, output: unknown): unknown {
  const isMcpResult = isJsonObject(output) && Array.isArray(output.content) && "structuredContent" in output;
  return tool.outputSchema && isMcpResult ? output.structuredContent : output;
}

/** A flow's call id is new for each try; its key is what stays the same, as a tool expects of `id`. */
function toCall({ idempotencyKey, runId, signal, secret }: ActionCall<Servers>): Call {
  return { id: idempotencyKey, idempotencyKey, runId, attempt: 1, signal, secret };
}
