import type { Effect } from "../kernel/effect.ts";
import type { RunView } from "../kernel/run-view.ts";
import type { BudgetDeclaration } from "../log/agent/budget.ts";
import { compareCodePoints, hashJson } from "../log/json/canonical.ts";
import { type ExactNumber, float } from "../log/json/number.ts";
import type { JsonObject } from "../log/json/value.ts";
import type { Limits } from "./budget.ts";
import type { Pricing } from "./spend.ts";

export type ToolSpec = {
  name: string;
  description: string | null;
  effect: Effect;
  input_schema: JsonObject;
  output_schema?: JsonObject;
};

type StoredPrices = { input_per_mtok: number; output_per_mtok: number; [cached: string]: number };

/** The part of an agent that is data. It is stored by its hash, and governs a run whatever is deployed later. */
export type AgentSpec = {
  model: string;
  system_prompt: string | null;
  tools: ToolSpec[];
  budgets: {
    max_steps: number | null;
    max_tokens: number | null;
    max_cost_usd: number | null;
    max_wall_time_seconds: number | null;
  };
  pricing: StoredPrices | null;
  output_schema?: JsonObject;
};

interface SpecParts {
  model: string;
  instructions?: string;
  tools: ToolSpec[];
  limits: Limits;
  pricing?: Pricing;
  outputSchema?: JsonObject;
}

export function toSpec({ model, instructions, tools, limits, pricing, outputSchema }: SpecParts): AgentSpec {
  return {
    model,
    system_prompt: instructions ?? null,
    tools: tools.toSorted((left, right) => compareCodePoints(left.name, right.name)),
    budgets: {
      max_steps: limits.steps ?? null,
      max_tokens: limits.tokens ?? null,
      max_cost_usd: limits.cost_usd ?? null,
      max_wall_time_seconds: limits.wall_time_seconds ?? null,
    },
    pricing: pricing ? storedPrices(pricing) : null,
    ...(outputSchema && { output_schema: outputSchema }),
  };
}

function storedPrices(pricing: Pricing): StoredPrices {
  return {
    input_per_mtok: pricing.inputPerMtok,
    output_per_mtok: pricing.outputPerMtok,
    ...(pricing.cacheReadPerMtok !== undefined && { cache_read_per_mtok: pricing.cacheReadPerMtok }),
    ...(pricing.cacheWritePerMtok !== undefined && { cache_write_per_mtok: pricing.cacheWritePerMtok }),
  };
}

export async function readSpec(run: Pick<RunView, "document">, hash: string): Promise<AgentSpec> {
  return JSON.parse(await run.document(hash));
}

export function limitsOf({ budgets, pricing }: AgentSpec): BudgetDeclaration {
  return {
    pricing: pricing ?? undefined,
    steps: budgets.max_steps ?? undefined,
    tokens: budgets.max_tokens ?? undefined,
    cost_usd: budgets.max_cost_usd ?? undefined,
    wall_time_seconds: budgets.max_wall_time_seconds ?? undefined,
  };
}

/** The log's `agent_def_hash`. Dollars and seconds hash as floats even when they are whole. */
export function specHash(spec: AgentSpec): string {
  const { budgets, pricing } = spec;
  const asFloat = (amount: number | null): ExactNumber | null => (amount === null ? null : float(amount));
  return hashJson({
    ...spec,
    budgets: {
      ...budgets,
      max_cost_usd: asFloat(budgets.max_cost_usd),
      max_wall_time_seconds: asFloat(budgets.max_wall_time_seconds),
    },
    pricing: pricing && Object.fromEntries(Object.entries(pricing).map(([name, price]) => [name, float(price)])),
  });
}
