import type { LanguageModelV4, LanguageModelV4CallOptions } from "@ai-sdk/provider";
import { type Definition, type Driver, isDefinition } from "../kernel/definition.ts";
import { compileSchema } from "../kernel/json-schema.ts";
import { checkName } from "../kernel/new-run.ts";
import type { RunView } from "../kernel/run-view.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { KeelsonError } from "../log/errors.ts";
import { isJsonObject } from "../log/json/value.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { type Schema, toJsonSchema } from "../tools/schema.ts";
import type { Tool } from "../tools/tool.ts";
import { replayingDriver } from "../workflow/driver.ts";
import { Adoption } from "./adoption.ts";
import { type Budget, toLimits } from "./budget.ts";
import { runAgent } from "./loop.ts";
import { checkModel, DEFAULT_MAX_OUTPUT_TOKENS, MODEL_SETTINGS, type ModelSettings } from "./model.ts";
import { ANSWER_TOOL, offeredName } from "./offers.ts";
import { type AgentSpec, specHash, type ToolSpec, toSpec } from "./spec.ts";
import { unpricedModel } from "./spend.ts";

type Sampling = Pick<LanguageModelV4CallOptions, (typeof SAMPLING)[number]>;

export interface AgentOptions<Input = unknown, Output = unknown> extends ModelSettings, Sampling {
  name: string;
  /** What another agent is told about this one, when it is that agent's tool. */
  description?: string;
  model: LanguageModelV4;
  instructions?: string;
  /** A workflow, agent, graph or flow among them runs as a child run. */
  tools?: readonly (Tool | Definition)[];
  inputSchema?: Schema<Input, unknown>;
  /** Without it, the output is the text of the first reply that calls no tool. */
  outputSchema?: Schema<unknown, Output>;
  /** Tested before each model call of this agent's own. For a limit over a whole run tree, give `start` a budget. */
  budget?: Budget;
  /** Asks for replies as streams, which `run.tokens()` shows as they come. */
  stream?: boolean;
}

export interface Agent<Input = unknown, Output = unknown> extends Definition<Input, Output> {
  readonly kind: "agent";
  /** Covers the model's id, the instructions, the tools' schemas, the budget, the pricing and the output schema. */
  readonly hash: string;
  /** Those of its tools that are not definitions. */
  readonly tools: readonly Tool[];
  /** @internal */
  readonly spec: AgentSpec;
  /** @internal */
  readonly parts: {
    model: LanguageModelV4;
    settings: ModelSettings;
    extras: Sampling;
    stream: boolean;
    tools: ReadonlyMap<string, Tool | Definition>;
    outputSchema: Schema | undefined;
  };
}

const SAMPLING = ["maxOutputTokens", "temperature", "topP", "topK", "seed", "reasoning", "providerOptions"] as const;
const OWN = [
  "name",
  "description",
  "model",
  "instructions",
  "tools",
  "inputSchema",
  "outputSchema",
  "budget",
  "stream",
];

/**
 * Defines an agent: a model that calls tools until it has an answer.
 *
 * @example
 * const support = agent({ name: "support", model, instructions: "Refund what is owed.", tools: [refund] });
 */
export function agent<Input = unknown, Output = string>(options: AgentOptions<Input, Output>): Agent<Input, Output> {
  refuseUnknownKeys("invalid_agent", "An agent", options, [...OWN, ...MODEL_SETTINGS, ...SAMPLING]);
  const { name, description, model, inputSchema, outputSchema, pricing, retry, timeout, recordPrompts } = options;
  checkName("the name of an agent", name);
  checkModel(model, options);
  const tools = toolsByName(name, options.tools ?? []);
  const spec = specOf(options, [...tools.values()]);
  const hash = specHash(spec);
  const sampling = SAMPLING.filter((key) => options[key] !== undefined).map((key) => [key, options[key]]);
  const driver = replayingDriver<Adoption>({
    name,
    key: `agent:${name}`,
    hash,
    head: "RunStarted",
    inputSchema,
    documents: [{ hash, text: JSON.stringify(spec) }],
    children: [...tools.values()].filter(isDefinition),
    prepare: (run) => Adoption.of(run, defined),
    body: (runtime, input, adoption) =>
      runAgent(runtime, defined, input, { spec: adoption.first, adopt: () => adoption.next(runtime) }),
  });
  const preview: Driver["preview"] = async (run) => {
    const view = run as RunView<AgentEvent>;
    return (await Adoption.of(view, defined)).explain(await driver.preview(view));
  };
  const defined: Agent<Input, Output> = {
    kind: "agent",
    name,
    description,
    hash,
    tools: [...tools.values()].filter((tool): tool is Tool => !isDefinition(tool)),
    spec,
    parts: {
      model,
      settings: { pricing, retry, timeout, recordPrompts },
      extras: { maxOutputTokens: DEFAULT_MAX_OUTPUT_TOKENS, ...Object.fromEntries(sampling) },
      stream: options.stream ?? false,
      tools,
      outputSchema,
    },
    driver: { ...driver, preview },
  };
  return defined;
}

export function isAgent(value: unknown): value is Agent {
  return isDefinition(value) && value.kind === "agent";
}

function specOf(options: AgentOptions, tools: (Tool | Definition)[]): AgentSpec {
  const { name, model, instructions, pricing, maxOutputTokens, budget = {} } = options;
  if (instructions !== undefined && typeof instructions !== "string")
    throw invalidAgent(name, "has instructions that are not text", "Give one string.");
  if (maxOutputTokens !== undefined && !(Number.isSafeInteger(maxOutputTokens) && maxOutputTokens > 0))
    throw invalidAgent(name, "has a maxOutputTokens that is no count", "Give a whole number of 1 or more.");
  const limits = toLimits(budget);
  if (limits.cost_usd !== undefined && pricing === undefined) throw unpricedModel(model.modelId);
  const outputSchema = options.outputSchema && toJsonSchema(options.outputSchema);
  if (outputSchema && outputSchema === options.outputSchema) compileSchema(outputSchema);
  const spec = toSpec({
    model: model.modelId,
    instructions,
    tools: tools.map(toolSpec),
    limits,
    pricing,
    outputSchema,
  });
  // The stored form, so that a later process sees exactly this, and so that nobody can change it from outside.
  return JSON.parse(JSON.stringify(spec));
}

function toolSpec(tool: Tool | Definition): ToolSpec {
  const { name, description = null } = tool;
  if (!isDefinition(tool)) {
    const output = tool.outputSchema && { output_schema: toJsonSchema(tool.outputSchema) };
    return { name, description, effect: tool.effect, input_schema: toJsonSchema(tool.inputSchema), ...output };
  }
  const declared = tool.driver.inputSchema?.();
  const schema = isJsonObject(declared) ? declared : {};
  const takesText = tool.kind === "agent" && Object.keys(schema).length === 0;
  return { name, description, effect: "write", input_schema: takesText ? { type: "string" } : schema };
}

function toolsByName(agent: string, tools: readonly (Tool | Definition)[]): Map<string, Tool | Definition> {
  const hint = "Give a list of what tool(), mcp(), workflow(), agent(), graph() or flow() returned.";
  if (!Array.isArray(tools)) throw invalidAgent(agent, "has tools that are not a list", hint);
  const offered = new Set([ANSWER_TOOL]);
  for (const [at, tool] of tools.entries()) {
    if (!isDefinition(tool) && !(typeof tool?.execute === "function" && tool.name && tool.effect))
      throw invalidAgent(agent, `has something that is no tool at tools[${at}]`, hint);
    const name = offeredName(tool.name);
    if (offered.has(name)) {
      const fault = name === ANSWER_TOOL ? `a tool with the reserved name "${name}"` : `two tools named "${name}"`;
      throw invalidAgent(agent, `has ${fault}`, "Rename one, or leave it out; an MCP server's `only` picks its tools.");
    }
    offered.add(name);
  }
  return new Map(tools.map((tool) => [tool.name, tool]));
}

function invalidAgent(name: string, fault: string, hint: string): KeelsonError {
  return new KeelsonError("invalid_agent", { message: `The agent "${name}" ${fault}.`, hint });
}
