import { type Agent, isAgent } from "../agent/agent.ts";
import { type Definition, isDefinition } from "../kernel/definition.ts";
import { KeelsonError } from "../log/errors.ts";
import { nearest } from "../log/suggest.ts";
import type { Tool } from "../tools/tool.ts";
import { allNodes, type GraphDocument, type GraphNode } from "./document.ts";

/** What the names and hashes in a document stand for. */
export interface Supplies {
  tools?: readonly Tool[];
  /** An agent node names one by its hash. A tool node names one, or a tool of an agent, by its name. */
  definitions?: readonly Definition[];
}

export type Callable = Tool | Definition;

const MAX_LISTED = 20;

export class Resources {
  readonly #supplies: Supplies;
  readonly #agents: Map<string, Agent>;
  /** More than one candidate is an error only for a name that a node uses. */
  readonly #named = new Map<string, Set<Callable>>();

  /** A stand-in plays the agent with that hash, under its stored prompt. */
  constructor({ tools = [], definitions = [] }: Supplies, standIns: ReadonlyMap<string, Agent> = new Map()) {
    this.#agents = new Map(standIns);
    if (!Array.isArray(tools) || !tools.every((tool) => typeof tool?.execute === "function")) {
      throw new KeelsonError("invalid_graph", { message: "A graph's tools must be a list of what tool() returned." });
    }
    if (!Array.isArray(definitions) || !definitions.every(isDefinition)) {
      throw new KeelsonError("invalid_graph", {
        message: "A graph's definitions must be a list of what agent(), workflow(), graph() or flow() returned.",
      });
    }
    this.#supplies = { tools, definitions };
    const agents = definitions.filter(isAgent);
    for (const agent of agents) this.#agents.set(agent.driver.hash, agent);
    for (const one of [...tools, ...definitions]) {
      this.#named.set(one.name, (this.#named.get(one.name) ?? new Set<Callable>()).add(one));
    }
    // Agents often share a server, and then each has its own object for the same tool.
    for (const tool of agents.flatMap(({ tools }) => tools)) {
      if (!this.#named.has(tool.name)) this.#named.set(tool.name, new Set([tool]));
    }
  }

  /** `successors` leads from the hash of an agent that may be gone to that of one that is here. */
  withStandIns(successors: ReadonlyMap<string, string>): Resources {
    const standIns = [...successors].flatMap(([before, now]): [string, Agent][] => {
      const agent = this.agent(now);
      return agent ? [[before, agent]] : [];
    });
    return new Resources(this.#supplies, new Map([...standIns, ...this.#agents]));
  }

  agent(hash: string): Agent | undefined {
    return this.#agents.get(hash);
  }

  callable(name: string): Callable | undefined {
    const [only, rival] = this.#named.get(name) ?? [];
    return rival ? undefined : only;
  }

  /** What the document runs, of that which is here. */
  usedBy(document: GraphDocument): Callable[] {
    return [...new Set(allNodes(document).flatMap((node) => this.#resolve(node) ?? []))];
  }

  /** A sentence for each node that cannot run. */
  lacking(document: GraphDocument): Lack[] {
    return allNodes(document).flatMap((node): Lack[] => {
      if (this.#resolve(node)) return [];
      const subject = `Node ${JSON.stringify(node.payload.id)} needs the`;
      if (node.kind === "tool")
        return [{ code: "unknown_tool", text: `${subject} ${this.#describeTool(node.payload.tool)}` }];
      const hash = agentHashOf(node);
      if (hash === undefined) return [];
      return [{ code: "unknown_agent", text: `${subject} agent ${hash}, which is not loaded.`, hash }];
    });
  }

  /** Throws `unknown_tool` or `unknown_agent`, so that no node runs unless all can. */
  require(document: GraphDocument, name: string): void {
    const lacks = this.lacking(document);
    if (lacks[0] === undefined) return;
    const loaded = [...this.#agents].map(([hash, agent]) => `The agent "${agent.name}" has the hash ${hash}.`);
    const texts = [...lacks.map(({ text }) => text), ...(lacks.some(({ hash }) => hash) ? loaded : [])];
    throw new KeelsonError(lacks[0].code, {
      message: [`The graph "${name}" cannot run:`, ...texts.slice(0, MAX_LISTED)].join("\n  "),
      hint: "Pass them in tools and definitions, or on the command line with --tools MODULE and --agent FILE.",
    });
  }

  #resolve(node: GraphNode): Callable | undefined {
    return node.kind === "tool" ? this.callable(node.payload.tool) : this.agent(agentHashOf(node) ?? "");
  }

  #describeTool(name: string): string {
    const tool = `tool ${JSON.stringify(name)}`;
    if (this.#named.has(name)) return `${tool}, and several different ones have that name.`;
    const meant = nearest(name, [...this.#named.keys()]);
    return `${tool}, which is not loaded.${meant === undefined ? "" : ` Did you mean ${JSON.stringify(meant)}?`}`;
  }
}

interface Lack {
  code: "unknown_tool" | "unknown_agent";
  text: string;
  /** Of an agent. */
  hash?: string;
}

export function agentHashOf({ kind, payload }: GraphNode): string | undefined {
  return kind === "agent" || kind === "branch" ? payload.agent_hash : undefined;
}
