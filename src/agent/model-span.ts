import type { LanguageModelV4, LanguageModelV4CallOptions } from "@ai-sdk/provider";
import type { SpanPlan } from "../kernel/tracing.ts";
import type { Reply } from "./reply.ts";

/** One attempt at a model call in OpenTelemetry's GenAI conventions. Prompts and replies stay out. */
export function modelSpan(
  { provider, modelId }: LanguageModelV4,
  request: LanguageModelV4CallOptions,
): SpanPlan<Reply> {
  return {
    name: `chat ${modelId}`,
    isClient: true,
    attributes: {
      "gen_ai.operation.name": "chat",
      // The AI SDK's names go on with the API, as in "anthropic.messages".
      "gen_ai.provider.name": provider.split(".")[0],
      "gen_ai.request.model": modelId,
      "gen_ai.request.max_tokens": request.maxOutputTokens,
      "gen_ai.request.temperature": request.temperature,
      "gen_ai.request.top_p": request.topP,
    },
    result: ({ response, usage, finishReason }) => ({
      "gen_ai.response.id": response?.id,
      "gen_ai.response.model": response?.modelId,
      "gen_ai.response.finish_reasons": [finishReason.unified],
      "gen_ai.usage.input_tokens": usage.inputTokens.total,
      "gen_ai.usage.output_tokens": usage.outputTokens.total,
      "gen_ai.usage.cache_read.input_tokens": usage.inputTokens.cacheRead,
      "gen_ai.usage.cache_creation.input_tokens": usage.inputTokens.cacheWrite,
    }),
  };
}
