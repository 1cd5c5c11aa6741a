import type { LoadedAgent, LoadOptions } from "./file/load.ts";

export { type McpCapability, type McpConnection, type McpOptions, mcp } from "../tools/mcp.ts";
export { type Agent, type AgentOptions, agent } from "./agent.ts";
export type { Budget } from "./budget.ts";
export type { ModelSettings } from "./model.ts";
export type { ToolPolicy } from "./sdk-tools.ts";
export type { Pricing } from "./spend.ts";
export type { LoadedAgent };

/**
 * Reads an agent from TOML or JSON and connects to its MCP servers.
 *
 * @example
 * const librarian = await loadAgent("agent.toml");
 */
export async function loadAgent(path: string, options: Pick<LoadOptions, "env"> = {}): Promise<LoadedAgent> {
  const { loadAgentFile } = await import("./file/load.ts");
  return loadAgentFile(path, options);
}
