import type { LanguageModelV4, LanguageModelV4CallOptions } from "@ai-sdk/provider";
import { refuseUnknownKeys } from "../log/settings.ts";
import type { Runtime } from "../workflow/runtime.ts";
import { checkModel, MODEL_SETTINGS, type ModelSettings } from "./model.ts";
import { callModel } from "./model-call.ts";
import type { Reply } from "./reply.ts";
import { type DurableTools, SdkTools, type ToolPolicy } from "./sdk-tools.ts";
import { toStream, toStreamParts } from "./stream-parts.ts";

/** Makes your own `generateText`, `streamText` or `ToolLoopAgent` call durable. */
export interface ModelContext {
  /**
   * The same model, with each call recorded and retried by the engine. A stream reaches the workflow whole, once it is
   * on disk; `run.tokens()` shows it as it comes.
   */
  model(model: LanguageModelV4, settings?: ModelSettings): LanguageModelV4;
  /**
   * The same tools, with each call recorded. A tool with no declared effect is a write.
   *
   * @example
   * generateText({ model: ctx.model(model), tools: ctx.tools({ search, refund }, { search: { effect: "read" } }), prompt });
   */
  tools<Set extends object>(set: Set, policies?: { [Name in keyof Set]?: ToolPolicy }): DurableTools<Set>;
}

export function createModelContext(runtime: Runtime): ModelContext {
  let tools: SdkTools | undefined;
  return {
    model(model, settings = {}) {
      refuseUnknownKeys("invalid_model", "The second argument of ctx.model", settings, MODEL_SETTINGS);
      checkModel(model, settings);
      const call = async (options: LanguageModelV4CallOptions, stream: boolean): Promise<Reply> => {
        const { prompt: messages, tools: offered, toolChoice, responseFormat, ...extras } = options;
        const head = { model: model.modelId, tools: offered, toolChoice, responseFormat };
        return callModel(runtime, { model, settings, head, messages, extras, stream, isForSdk: true });
      };
      return {
        specificationVersion: "v4",
        provider: model.provider,
        modelId: model.modelId,
        supportedUrls: model.supportedUrls,
        doGenerate: (options) => call(options, false),
        doStream: async (options) => ({ stream: toStream(toStreamParts(await call(options, true))) }),
      };
    },
    tools(set, policies) {
      tools ??= new SdkTools(runtime);
      return tools.wrap(set, policies);
    },
  };
}
