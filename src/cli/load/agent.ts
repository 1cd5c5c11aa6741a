import { Option } from "commander";
import type { LoadedAgent, LoadOptions } from "../../agent/file/load.ts";
import { type LoadContext, type Loaded, type Loader, notStored } from "./loader.ts";

interface AgentFlags {
  connect?: boolean;
  needsKey?: boolean;
}

export const loader: Loader<AgentFlags> = {
  checkOptions: [new Option("--no-connect", "agent files: start no MCP server, so that the hash lacks their tools")],
  async load(path, context) {
    const { loadAgentFile } = await import("../../agent/file/load.ts");
    return keep(await loadAgentFile(path, optionsFor(context)), context);
  },
  async revive({ path, hash, runId, engine }, context) {
    const { loadAgentFile, reviveAgent } = await import("../../agent/file/load.ts");
    const options = optionsFor(context);
    const stored = await reviveAgent(engine.kernel.store, hash, { ...options, rootId: runId, lastPath: path });
    if (stored || path !== undefined) return keep(stored ?? (await loadAgentFile(String(path), options)), context);
    throw notStored(context.cli, runId);
  },
};

function optionsFor({ flags, purpose }: LoadContext<AgentFlags>): LoadOptions {
  return { needsKey: flags.needsKey ?? purpose === "run", connect: flags.connect };
}

function keep(agent: LoadedAgent, { cli }: LoadContext): Loaded {
  cli.defer(() => agent.close());
  return { definitions: [agent] };
}
