import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4Content,
  LanguageModelV4GenerateResult,
  LanguageModelV4Message,
  LanguageModelV4StreamPart,
} from "@ai-sdk/provider";
import { toStream, toStreamParts } from "../agent/stream-parts.ts";
import { KeelsonError } from "../log/errors.ts";

/** One reply of the model. A string is a reply with only text. */
export type ScriptedReply =
  | string
  | {
      text?: string;
      calls?: { tool: string; input?: unknown }[];
      /** Default: a token for every four characters. `inputTokens` includes the cached ones. */
      usage?: { inputTokens: number; outputTokens: number; cachedTokens?: number };
    };

/** What the model is being asked. */
export interface ScriptedTurn {
  /** How many replies the conversation already holds. */
  turn: number;
  /** The text of the latest user message. */
  input: string;
  /** Every tool result so far, in order. `output` is the text or JSON that the model would read. */
  results: { tool: string; output: unknown; isError: boolean }[];
  request: LanguageModelV4CallOptions;
}

type Responder = (turn: ScriptedTurn) => ScriptedReply | PromiseLike<ScriptedReply>;

/**
 * An AI SDK model that needs no network. Its reply depends on the conversation alone, so it carries on correctly in a
 * new process. Give one reply a turn, or a function that answers every turn. Streamed text arrives a word at a time.
 *
 * @example
 * const model = scriptedModel([{ calls: [{ tool: "refund", input: { order: "A-17" } }] }, "Refunded."]);
 */
export function scriptedModel(
  script: readonly (ScriptedReply | Responder)[] | Responder,
  { modelId = "scripted" }: { modelId?: string } = {},
): LanguageModelV4 {
  const generate = async (request: LanguageModelV4CallOptions): Promise<LanguageModelV4GenerateResult> => {
    const turn = readTurn(request);
    const entry = typeof script === "function" ? script : script[turn.turn];
    if (entry === undefined) {
      throw new KeelsonError("script_ended", {
        message: `The scripted model was asked for reply ${turn.turn + 1}, and its script has ${script.length}.`,
        hint: "End the script with a reply that calls no tool.",
      });
    }
    return toResult(typeof entry === "function" ? await entry(turn) : entry, turn);
  };
  return {
    specificationVersion: "v4",
    provider: "keelson.scripted",
    modelId,
    supportedUrls: {},
    doGenerate: generate,
    async doStream(request) {
      const parts = toStreamParts(await generate(request)).flatMap<LanguageModelV4StreamPart>((part) =>
        part.type === "text-delta" ? part.delta.split(/(?<=\s)/).map((delta) => ({ ...part, delta })) : part,
      );
      return { stream: toStream(parts) };
    },
  };
}

function readTurn(request: LanguageModelV4CallOptions): ScriptedTurn {
  const { prompt } = request;
  const asked = prompt.findLast((message) => message.role === "user");
  return {
    turn: prompt.filter((message) => message.role === "assistant").length,
    input: (asked?.content ?? []).map((part) => (part.type === "text" ? part.text : "")).join(""),
    results: prompt.flatMap(resultsIn),
    request,
  };
}

function resultsIn(message: LanguageModelV4Message): ScriptedTurn["results"] {
  if (message.role !== "tool") return [];
  return message.content
    .filter((part) => part.type === "tool-result")
    .map(({ toolName, output }) => ({
      tool: toolName,
      output: output.type === "execution-denied" ? output.reason : output.value,
      isError: output.type.startsWith("error") || output.type === "execution-denied",
    }));
}

function toResult(reply: ScriptedReply, { turn, request }: ScriptedTurn): LanguageModelV4GenerateResult {
  const { text, calls = [], usage } = typeof reply === "string" ? { text: reply } : reply;
  const content: LanguageModelV4Content[] = calls.map(({ tool, input = {} }, index) => ({
    type: "tool-call",
    toolCallId: `call_${turn}_${index}`,
    toolName: tool,
    input: JSON.stringify(input),
  }));
  if (text !== undefined) content.unshift({ type: "text", text });
  const input = usage?.inputTokens ?? Math.ceil(JSON.stringify(request.prompt).length / 4);
  const output = usage?.outputTokens ?? Math.ceil(JSON.stringify(content).length / 4);
  const cached = usage?.cachedTokens ?? 0;
  return {
    content,
    finishReason: { unified: calls.length > 0 ? "tool-calls" : "stop", raw: undefined },
    usage: {
      inputTokens: { total: input, noCache: input - cached, cacheRead: cached, cacheWrite: 0 },
      outputTokens: { total: output, text: output, reasoning: 0 },
    },
    warnings: [],
  };
}
