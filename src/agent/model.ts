import type { LanguageModelV4 } from "@ai-sdk/provider";
import type { Duration } from "../kernel/duration.ts";
import type { RetryPolicy } from "../kernel/effect.ts";
import { KeelsonError } from "../log/errors.ts";
import { checkPolicy } from "../tools/tool.ts";
import { checkPricing, type Pricing } from "./spend.ts";

/** How a model is called. None of it but `pricing` enters a hash, so it may change under a run in flight. */
export interface ModelSettings {
  /** With it, each call's cost is recorded. A budget in dollars needs it. */
  pricing?: Pricing;
  /** For lost connections, timeouts and statuses 408, 409, 429 and 5xx. Default: 3 attempts, 1 s apart at first. */
  retry?: RetryPolicy;
  /** The deadline of one attempt. Default: 10 minutes. */
  timeout?: Duration;
  /** Puts each request in the log. Default: off, unless KEELSON_RECORD_PROMPTS is 1, true or yes. */
  recordPrompts?: boolean;
}

export const MODEL_SETTINGS = ["pricing", "retry", "timeout", "recordPrompts"] as const;
export const DEFAULT_MAX_OUTPUT_TOKENS = 4096;

export function checkModel(
  model: unknown,
  { pricing, timeout, retry }: ModelSettings,
): asserts model is LanguageModelV4 {
  if (pricing !== undefined) checkPricing(pricing);
  checkPolicy({ name: "the model", timeout, retry });
  const { specificationVersion, doGenerate } = (model ?? {}) as Partial<LanguageModelV4>;
  if (specificationVersion === "v4") return;
  if (typeof doGenerate === "function") {
    throw new KeelsonError("invalid_model", {
      message: `This model follows version ${specificationVersion} of the AI SDK's interface, not v4.`,
      hint: 'Upgrade its provider package, or convert it: wrapLanguageModel({ model, middleware: {} }) from "ai".',
    });
  }
  throw new KeelsonError("invalid_model", {
    message:
      typeof model === "string"
        ? `The model is the bare name "${model}", which the AI SDK would send to a hosted gateway.`
        : "The model is not an AI SDK language model.",
    hint: 'Pass a model object from a provider package, such as anthropic("claude-sonnet-4-5").',
  });
}

export function recordsPrompts({ recordPrompts }: ModelSettings): boolean {
  return recordPrompts ?? /^(1|true|yes)$/i.test(process.env.KEELSON_RECORD_PROMPTS ?? "");
}
