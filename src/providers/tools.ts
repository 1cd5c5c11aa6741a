import type { Provider } from "../flow/provider.ts";
import { toMs } from "../kernel/duration.ts";
import { assert, KeelsonError } from "../log/errors.ts";
import { isJsonObject } from "../log/json/value.ts";
import type { McpConnection, McpOptions } from "../tools/mcp.ts";
import type { Call, Tool } from "../tools/tool.ts";
import type { Action, ActionCall } from "./define/definition.ts";
import { provider } from "./define/provider.ts";

export interface ToolsSettings {
  /** Each is an action under its own name. */
  tools?: readonly Tool[];
  /** Agents, workflows, graphs and flows. Each is an action that runs it as a child run. */
  definitions?: readonly { readonly name: string }[];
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
export function tools({ tools: own = [], definitions = [], mcp: servers = [] }: ToolsSettings = {}): Provider {
  refuseTwins([...own, ...definitions]);
  const children = Object.fromEntries(definitions.map((definition) => [definition.name, definition]));
  const built = provider<Servers>({
    name: "tools",
    actions: {
      ...toActions(own),
      ...Object.fromEntries(
        definitions.map(({ name }) => [name, { execute: () => assert(false, `${name} is a child run`) }]),
      ),
    },
    open: () => connect(servers),
    discover(connections) {
      const served = connections.flatMap((connection) => connection.tools as Tool[]);
      refuseTwins([...own, ...definitions, ...served]);
      return toActions(served);
    },
    close: disconnect,
  });
  return { ...built, children };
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

/** The output schema of an MCP tool describes the structured part of its result. */
function described(tool: Tool, output: unknown): unknown {
  const isMcpResult = isJsonObject(output) && Array.isArray(output.content) && "structuredContent" in output;
  return tool.outputSchema && isMcpResult ? output.structuredContent : output;
}

/** A flow's call id is new for each try; its key is what stays the same, as a tool expects of `id`. */
function toCall({ idempotencyKey, runId, signal, secret }: ActionCall<Servers>): Call {
  return { id: idempotencyKey, idempotencyKey, runId, attempt: 1, signal, secret };
}
