import type { LanguageModelV4, LanguageModelV4CallOptions } from "@ai-sdk/provider";
import { costUsd } from "../log/agent/budget.ts";
import type { TokenUsage } from "../log/agent/events.ts";
import { KeelsonError } from "../log/errors.ts";
import { isJsonObject } from "../log/json/value.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import type { Spend } from "../workflow/call.ts";
import { asText } from "./conversation.ts";
import type { Reply } from "./reply.ts";

/** Dollars for a million tokens. */
export interface Pricing {
  inputPerMtok: number;
  outputPerMtok: number;
  /** Default: the input price. */
  cacheReadPerMtok?: number;
  /** Default: the input price. */
  cacheWritePerMtok?: number;
}

type CountedSpend = Spend & { usage: TokenUsage };

const MAX_U32 = 2 ** 32 - 1;
const PRICES = ["inputPerMtok", "outputPerMtok", "cacheReadPerMtok", "cacheWritePerMtok"] as const;
/** What Anthropic's client allows at each level of `reasoning`, for its models with the longest replies. */
const THINKING_BY_LEVEL: Record<string, number> = {
  minimal: 1280,
  low: 6400,
  medium: 19_200,
  high: 38_400,
  xhigh: 57_600,
  max: 60_800,
};
const DEFAULT_THINKING = 1024;

export function checkPricing(pricing: Pricing): void {
  refuseUnknownKeys("invalid_pricing", "Pricing", pricing, PRICES);
  for (const name of PRICES) {
    const price = pricing[name];
    if (price === undefined ? name.startsWith("cache") : Number.isFinite(price) && price >= 0) continue;
    throw new KeelsonError("invalid_pricing", {
      message: `Pricing needs ${name} as a number that is zero or more.`,
      hint: "Give dollars for a million tokens: { inputPerMtok: 3, outputPerMtok: 15 }.",
    });
  }
}

export function unpricedModel(modelId: string): KeelsonError {
  return new KeelsonError("unpriced_model", {
    message: `The model "${modelId}" has no price, so it cannot run under a budget in dollars.`,
    hint: "Give its pricing, { inputPerMtok, outputPerMtok }, or [pricing] in an agent file. A free model costs 0.",
  });
}

/** What a reply cost. Some servers leave a count out or give it as 0. It is then estimated, so that no reply is free. */
export function spendOf(
  { usage: reported, content }: Reply,
  ceiling: TokenUsage,
  pricing: Pricing | undefined,
): CountedSpend {
  const { total: input, cacheRead = 0, cacheWrite = 0 } = reported.inputTokens;
  const output = reported.outputTokens.total;
  const hasOutputCount = Boolean(output) || (output === 0 && content.length === 0);
  const usage = {
    input_tokens: toU32(input || ceiling.input_tokens),
    output_tokens: toU32(
      hasOutputCount ? Number(output) : Math.min(ceiling.output_tokens, Buffer.byteLength(asText(content))),
    ),
  };
  const counted = { usage, ...(!(input && hasOutputCount) && { estimated: true }) };
  if (pricing === undefined) return counted;
  const { inputPerMtok, outputPerMtok, cacheReadPerMtok = inputPerMtok, cacheWritePerMtok = inputPerMtok } = pricing;
  const fresh = { ...usage, input_tokens: Math.max(0, usage.input_tokens - cacheRead - cacheWrite) };
  const cached = (cacheRead / 1e6) * cacheReadPerMtok + (cacheWrite / 1e6) * cacheWritePerMtok;
  return {
    ...counted,
    cost_usd: costUsd(fresh, { input_per_mtok: inputPerMtok, output_per_mtok: outputPerMtok }) + cached,
  };
}

/** The most that a call of this size can cost: all of its input at the dearest rate. */
export function worstSpend(usage: TokenUsage, pricing: Pricing | undefined): CountedSpend {
  if (pricing === undefined) return { usage };
  const input_per_mtok = Math.max(pricing.inputPerMtok, pricing.cacheWritePerMtok ?? 0, pricing.cacheReadPerMtok ?? 0);
  return { usage, cost_usd: costUsd(usage, { input_per_mtok, output_per_mtok: pricing.outputPerMtok }) };
}

/** Anthropic's client allows thinking on top of `maxOutputTokens`. Other providers count it within. */
export function thinkingTokens({ provider }: LanguageModelV4, request: LanguageModelV4CallOptions): number {
  const stated = Object.values(request.providerOptions ?? {})
    .map(({ thinking }) => thinking)
    .find(isJsonObject);
  if (stated) return stated.type === "enabled" ? Number(stated.budgetTokens ?? DEFAULT_THINKING) : 0;
  return (provider.includes("anthropic") && THINKING_BY_LEVEL[request.reasoning ?? ""]) || 0;
}

function toU32(count: number): number {
  return Math.min(MAX_U32, Math.max(0, Math.ceil(count) || 0));
}
