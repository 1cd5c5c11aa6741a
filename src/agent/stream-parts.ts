import type {
  LanguageModelV4Content,
  LanguageModelV4GenerateResult,
  LanguageModelV4Reasoning,
  LanguageModelV4ResponseMetadata,
  LanguageModelV4StreamPart,
  LanguageModelV4Text,
} from "@ai-sdk/provider";
import { InDoubt } from "../kernel/effect-errors.ts";

type Part = LanguageModelV4StreamPart;
type Block = LanguageModelV4Text | LanguageModelV4Reasoning;
type Result = LanguageModelV4GenerateResult;

/** Reads a model's stream to its end and gives the result that a call without streaming would have given. */
export async function collectStream(stream: AsyncIterable<Part>, onPart: (part: Part) => void): Promise<Result> {
  const blocks = new Blocks();
  let warnings: Result["warnings"] = [];
  let response: LanguageModelV4ResponseMetadata = {};
  let finish: Extract<Part, { type: "finish" }> | undefined;
  for await (const part of stream) {
    if (part.type === "error") throw part.error;
    if (part.type === "finish") finish = part;
    else if (part.type === "stream-start") warnings = part.warnings;
    else if (part.type === "response-metadata") {
      const { id = response.id, timestamp = response.timestamp, modelId = response.modelId } = part;
      response = { id, timestamp, modelId };
    } else {
      blocks.add(part);
      onPart(part);
    }
  }
  if (finish === undefined || finish.finishReason.unified === "error")
    throw new InDoubt("The model's stream ended before its reply did.");
  const { finishReason, usage, providerMetadata } = finish;
  return { content: blocks.content, finishReason, usage, providerMetadata, response, warnings };
}

/** Content in the order in which each piece began. As in the AI SDK, a block keeps the latest metadata it was given. */
class Blocks {
  readonly content: LanguageModelV4Content[] = [];
  readonly #open = new Map<string, Block>();

  add(part: Exclude<Part, { type: "error" | "finish" | "stream-start" | "response-metadata" }>): void {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = part.type.startsWith("text") ? "text" : "reasoning";
        const key = `${type} ${part.id}`;
        let block = this.#open.get(key);
        if (block === undefined) {
          block = { type, text: "" } as Block;
          this.#open.set(key, block);
          this.content.push(block);
        }
        if ("delta" in part) block.text += part.delta;
        if (part.providerMetadata) block.providerMetadata = part.providerMetadata;
        if (part.type === "text-end" && part.citations) Object.assign(block, { citations: part.citations });
        if (part.type.endsWith("-end")) this.#open.delete(key);
        return;
      }
      case "tool-input-start":
      case "tool-input-delta":
      case "tool-input-end":
      case "ping":
      case "raw":
        return;
      default:
        if (part.type !== "tool-result" || !part.preliminary) this.content.push(part);
    }
  }
}

/** A finished result as a stream, each text in one piece. */
export function toStreamParts(result: Result): Part[] {
  const { content, finishReason, usage, providerMetadata, response, warnings } = result;
  return [
    { type: "stream-start", warnings },
    { type: "response-metadata", id: response?.id, timestamp: response?.timestamp, modelId: response?.modelId },
    ...content.flatMap(partsOf),
    { type: "finish", finishReason, usage, providerMetadata },
  ];
}

function partsOf(block: LanguageModelV4Content, index: number): Part[] {
  if (block.type !== "text" && block.type !== "reasoning") return [block];
  const { type, text, ...closing } = block;
  const id = String(index);
  return [
    { type: `${type}-start`, id },
    { type: `${type}-delta`, id, delta: text },
    { type: `${type}-end`, id, ...closing },
  ];
}

export function toStream(parts: readonly Part[]): ReadableStream<Part> {
  return new ReadableStream({
    start(controller): void {
      for (const part of parts) controller.enqueue(part);
      controller.close();
    },
  });
}
