import type { Agent } from "../agent/agent.ts";
import { runAgent } from "../agent/loop.ts";
import type { AgentSpec } from "../agent/spec.ts";
import { type Definition, isDefinition } from "../kernel/definition.ts";
import { describeError } from "../log/errors.ts";
import { hashJson } from "../log/json/canonical.ts";
import { isJsonObject, type Json, type JsonObject } from "../log/json/value.ts";
import { fromWire, toWire } from "../log/value-codec.ts";
import { type ChildResult, outputOf, runChild } from "../workflow/child.ts";
import { fanOut } from "../workflow/fan-out.ts";
import type { Runtime } from "../workflow/runtime.ts";
import { callTool, unwrap } from "../workflow/tool-call.ts";
import { mark } from "../workflow/values.ts";
import { ask } from "../workflow/waits.ts";
import { bodyChain } from "./bodies.ts";
import { caseNamed, firstTrueCase } from "./branch.ts";
import type { BranchNode, FoldNode, GateNode, GraphDocument, GraphNode, MapNode, ToolNode } from "./document.ts";
import { nodesById } from "./document.ts";
import { blaming, nodeFailure } from "./failure.ts";
import { FoldProgress, unwrapMcpResult } from "./fold.ts";
import { type Stop, walkOrder } from "./order.ts";
import { expandNodeId, resolveReference } from "./reference.ts";
import type { Callable } from "./resources.ts";

export interface NodeAgent {
  agent: Agent;
  /** The stored prompt and tool schemas, when they are no longer the agent's own. */
  spec: AgentSpec | undefined;
}

/** What the nodes of one run stand for. */
export interface Cast {
  agent(hash: string): NodeAgent;
  callable(name: string): Callable;
  body(map: MapNode): Definition;
}

// Replay compares this text, so rewording it strands every run that has recorded it.
const SKIPPED = "no live edge leads to it";

/** Runs a document's nodes one at a time, and gives the output of the last that ran. */
export function walk(runtime: Runtime, cast: Cast, document: GraphDocument, input: unknown): Promise<unknown> {
  return new Walk(runtime, cast, document, input).all("");
}

/** Its methods take a node's `place`: the node's id in the log, which inside a fold's body also names the pass. */
class Walk {
  readonly #runtime: Runtime;
  readonly #cast: Cast;
  readonly #document: GraphDocument;
  readonly #nodes: ReadonlyMap<string, GraphNode>;
  readonly #input: unknown;
  readonly #outputs = new Map<string, unknown>();
  readonly #taken = new Map<string, string>();

  constructor(runtime: Runtime, cast: Cast, document: GraphDocument, input: unknown) {
    this.#runtime = runtime;
    this.#cast = cast;
    this.#document = document;
    this.#nodes = nodesById(document);
    this.#input = input;
  }

  async all(prefix: string): Promise<unknown> {
    let last: unknown = null;
    for (const stop of walkOrder(this.#document)) {
      const { id } = stop.node.payload;
      const place = prefix + id;
      const source = this.#liveSource(stop);
      if (source === undefined && stop.inbound.length > 0) {
        mark(this.#runtime, { kind: "NodeSkipped", payload: { node: place, reason: SKIPPED } });
        continue;
      }
      const input = source === undefined ? this.#input : this.#outputs.get(source);
      const enter = (): unknown => mark(this.#runtime, { kind: "NodeEntered", payload: { node: place } });
      last = await this.#run(stop.node, place, input, enter);
      mark(this.#runtime, { kind: "NodeExited", payload: { node: place } });
      this.#outputs.set(id, last);
    }
    return last;
  }

  #liveSource({ inbound }: Stop): string | undefined {
    return inbound.find(({ from, label }) => {
      return this.#outputs.has(from) && (!this.#taken.has(from) || this.#taken.get(from) === label);
    })?.from;
  }

  #run({ kind, payload }: GraphNode, place: string, input: unknown, enter?: () => void): Promise<unknown> {
    if (kind === "branch") return this.#branch(payload, place, input, enter);
    enter?.();
    if (kind === "tool") return this.#tool(payload, place, input);
    if (kind === "gate") return this.#gate(payload);
    if (kind === "map") return this.#map(payload, place, input);
    if (kind === "fold") return this.#fold(payload, place, input);
    const schema = isJsonObject(payload.output_schema) ? payload.output_schema : undefined;
    return this.#agent(payload.agent_hash, place, input, schema);
  }

  /** With an `outputSchema` of null the agent answers in plain text. */
  #agent(hash: string, place: string, input: unknown, outputSchema: JsonObject | null | undefined): Promise<unknown> {
    const { agent, spec } = this.#cast.agent(hash);
    return blaming("AgentFailed", place, () => runAgent(this.#runtime, agent, input, { outputSchema, spec }));
  }

  #tool(node: ToolNode, place: string, nodeInput: unknown): Promise<unknown> {
    const callable = this.#cast.callable(node.tool);
    const input = toWire(this.#toolInput(node, place, nodeInput));
    return blaming("ToolFailed", place, async () =>
      isDefinition(callable)
        ? outputOf(await runChild(this.#runtime, callable, input))
        : unwrap(callable, await callTool(this.#runtime, callable, input)),
    );
  }

  #toolInput({ input }: ToolNode, place: string, nodeInput: unknown): unknown {
    if (input === undefined) return nodeInput;
    const fields = Object.entries(input);
    return Object.fromEntries(fields.map(([field, reference]) => [field, this.#lookUp(reference, place, nodeInput)]));
  }

  #lookUp(reference: string, place: string, nodeInput: unknown): unknown {
    const value = this.#resolve(expandNodeId(reference, this.#nodes), nodeInput);
    if (value === undefined) throw nodeFailure("ReferenceNotFound", place, `there is nothing at "${reference}"`);
    return value;
  }

  #resolve(reference: string, nodeInput: unknown): unknown {
    return resolveReference(reference, { nodeInput, graphInput: this.#input, outputs: this.#outputs });
  }

  async #gate({ id, name = id, prompt, approval_schema }: GateNode): Promise<unknown> {
    const payload = { reason: prompt ?? `Approve "${name}"?`, input_schema: strictOnType(approval_schema) };
    return fromWire((await ask(this.#runtime, { kind: "Suspended", payload })).input);
  }

  async #branch(node: BranchNode, place: string, input: unknown, enter?: () => void): Promise<unknown> {
    const { on, agent_hash } = node;
    const subject = on === undefined ? input : this.#lookUp(on, place, input);
    let taken: string;
    if (agent_hash === undefined) {
      taken = firstTrueCase(node, place, subject);
      enter?.();
    } else {
      enter?.();
      taken = caseNamed(node, place, await this.#agent(agent_hash, place, subject, null));
    }
    mark(this.#runtime, { kind: "BranchTaken", payload: { node: place, case: taken } });
    this.#taken.set(node.id, taken);
    return input;
  }

  async #map(node: MapNode, place: string, input: unknown): Promise<unknown[]> {
    const { over, concurrency, on_failure: onFailure = "fail" } = node;
    const list = this.#resolve(over, input);
    if (!Array.isArray(list)) throw nodeFailure("MapOverNotAList", place, `there is no list at "${over}"`);
    const body = node.body.kind === "node" ? this.#nodes.get(node.body.value) : undefined;
    const inputOf = (item: Json): Json =>
      body?.kind === "tool" && body.payload.input ? toWire(this.#toolInput(body.payload, place, fromWire(item))) : item;
    const items = Array.from(list, (item) => toWire(item));
    const definition = this.#cast.body(node);
    const policy = onFailure === "fail" ? [] : [onFailure];
    const bodyHash = hashJson([over, node.body, bodyChain(node.body, this.#nodes), ...policy]);
    const map = { node: place, bodyHash, items, inputOf, definition, concurrency, onFailure };
    const results = await fanOut(this.#runtime, map);
    return results.map((result, index) => {
      try {
        const output = outputOf(result);
        return onFailure === "collect" ? { ok: true, output, ...verdictOf(result) } : output;
      } catch (error) {
        if (onFailure === "collect") return { ok: false, error: describeError(error), ...verdictOf(result) };
        throw nodeFailure("MapIterationFailed", place, `item ${index} did not succeed`, error);
      }
    });
  }

  async #fold(node: FoldNode, place: string, input: unknown): Promise<unknown> {
    const progress = new FoldProgress(node, place);
    let value = unwrapMcpResult(input);
    for (let index = 0; ; index++) {
      mark(this.#runtime, { kind: "FoldIterationStarted", payload: { node: place, index } });
      value = unwrapMcpResult(await this.#pass(node, `${place}[${index}].`, value));
      mark(this.#runtime, { kind: "FoldIterationJoined", payload: { node: place, index } });
      const convergence = progress.add(value);
      if (convergence === undefined) continue;
      const { winnerIndex: winner_index, reason, output } = convergence;
      mark(this.#runtime, { kind: "FoldConverged", payload: { node: place, winner_index, reason } });
      return output;
    }
  }

  #pass({ body }: FoldNode, prefix: string, input: unknown): Promise<unknown> {
    if (body.kind === "subgraph") return new Walk(this.#runtime, this.#cast, body.value, input).all(prefix);
    return this.#run(this.#nodes.get(body.value) as GraphNode, prefix + body.value, input);
  }
}

function verdictOf({ verdict }: ChildResult): Pick<ChildResult, "verdict"> {
  return verdict ? { verdict } : {};
}

const OBJECT_KEYWORDS = [
  "properties",
  "required",
  "additionalProperties",
  "patternProperties",
  "propertyNames",
  "minProperties",
  "maxProperties",
  "dependentRequired",
  "dependentSchemas",
  "unevaluatedProperties",
];
const ANNOTATIONS = ["$schema", "$id", "$comment", "$defs", "title", "description", "default", "examples"];

/** JSON Schema applies `required` to objects only, so without a type the answer `false` would open the gate. */
function strictOnType(schema: Json): JsonObject {
  const rules = Object.keys(schema as JsonObject).filter((keyword) => !ANNOTATIONS.includes(keyword));
  const isAboutObjects = rules.length > 0 && rules.every((keyword) => OBJECT_KEYWORDS.includes(keyword));
  return { ...(isAboutObjects && { type: "object" }), ...(schema as JsonObject) };
}
