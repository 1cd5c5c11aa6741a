import type {
  LanguageModelV4Content,
  LanguageModelV4Message,
  LanguageModelV4ToolCall,
  LanguageModelV4ToolResultOutput,
} from "@ai-sdk/provider";
import { describeError } from "../log/errors.ts";
import { isJsonObject, type Json } from "../log/json/value.ts";

type AssistantPart = Extract<LanguageModelV4Message, { role: "assistant" }>["content"][number];
type ContentPart = Extract<LanguageModelV4ToolResultOutput, { type: "content" }>["value"][number];

const LONGEST_ERROR = 512;
const ERROR_HEAD = 320;
const ERROR_TAIL = 128;

/** A value as a model reads it: a string is itself, anything else is JSON in its own key order. */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value ?? null, spellOut);
}

export function asJson(value: unknown): Json {
  return JSON.parse(JSON.stringify(value ?? null, spellOut));
}

/** Left alone, JSON would throw at a BigInt and show the others as {} or as a map of indexes. */
function spellOut(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // A Buffer has been through its own toJSON by now.
  const original = this[key];
  if (original instanceof Uint8Array) return Buffer.from(original).toString("base64");
  if (typeof value === "bigint") return String(value);
  if (value instanceof Map || value instanceof Set) return [...value];
  return value instanceof Error ? describeError(value) : value;
}

export function userMessage(input: unknown): LanguageModelV4Message {
  return { role: "user", content: [{ type: "text", text: asText(input) }] };
}

/** `{ messages: [{ role, content }] }` is a conversation so far. Any other input is the first message. */
export function openingMessages(input: unknown): LanguageModelV4Message[] {
  // Providers refuse an empty message.
  if (input === undefined || input === "") return [userMessage("Begin.")];
  const given = isJsonObject(input) && Object.keys(input).length === 1 ? input.messages : undefined;
  if (!Array.isArray(given) || given.length === 0 || !given.every(isChatMessage)) return [userMessage(input)];
  return given.map(({ role, content: text }) =>
    role === "user" ? userMessage(text) : assistantMessage([{ type: "text", text }]),
  );
}

function isChatMessage(value: Json): value is { role: "user" | "assistant"; content: string } {
  return (
    isJsonObject(value) && (value.role === "user" || value.role === "assistant") && typeof value.content === "string"
  );
}

export function textOf(content: readonly LanguageModelV4Content[]): string {
  return content.map((part) => (part.type === "text" ? part.text : "")).join("");
}

/** The arguments of a call, or undefined when they are not JSON. */
export function argumentsOf({ input }: LanguageModelV4ToolCall): Json | undefined {
  try {
    return input.trim() === "" ? {} : JSON.parse(input);
  } catch {
    return undefined;
  }
}

/** A reply as it is sent back, in its own order and with its metadata whole: providers sign some of it. */
export function assistantMessage(content: readonly LanguageModelV4Content[]): LanguageModelV4Message {
  const parts = content.flatMap((part) => {
    const echoed = echo(part);
    return echoed ? [{ ...echoed, ...(part.providerMetadata && { providerOptions: part.providerMetadata }) }] : [];
  });
  // Providers refuse a message with nothing in it.
  return { role: "assistant", content: parts.length > 0 ? parts : [{ type: "text", text: "(no reply)" }] };
}

function echo(part: LanguageModelV4Content): AssistantPart | undefined {
  switch (part.type) {
    case "text":
      return part.text === "" && !part.providerMetadata ? undefined : { type: "text", text: part.text };
    case "reasoning":
      return { type: "reasoning", text: part.text };
    case "custom":
      return { type: "custom", kind: part.kind };
    case "file":
    case "reasoning-file":
      return { type: part.type, data: part.data, mediaType: part.mediaType };
    case "tool-call": {
      const { toolCallId, toolName, providerExecuted } = part;
      const input = argumentsOf(part);
      return { type: "tool-call", toolCallId, toolName, input: isJsonObject(input) ? input : {}, providerExecuted };
    }
    case "tool-result": {
      const { toolCallId, toolName, result, isError } = part;
      const output = { type: isError ? "error-json" : "json", value: result } as const;
      return { type: "tool-result", toolCallId, toolName, output };
    }
    case "source":
    case "tool-approval-request":
      return undefined;
  }
}

/** A tool's result for the model. Of an MCP result it reads the content, pictures included. */
export function toolOutput(output: unknown, note?: string): LanguageModelV4ToolResultOutput {
  const parts: ContentPart[] = mcpContent(output) ?? [{ type: "text", text: asText(output) }];
  if (note !== undefined) parts.unshift({ type: "text", text: note });
  const texts = parts.flatMap((part) => (part.type === "text" ? [part.text] : []));
  return texts.length === parts.length ? { type: "text", value: texts.join("\n") } : { type: "content", value: parts };
}

const MCP_RESULT_KEYS = ["content", "structuredContent", "isError", "_meta"];

function mcpContent(output: unknown): ContentPart[] | undefined {
  if (!isJsonObject(output) || !Object.keys(output).every((key) => MCP_RESULT_KEYS.includes(key))) return undefined;
  const { content } = output;
  if (!Array.isArray(content) || content.length === 0 || !content.every(isJsonObject)) return undefined;
  return content.map((part): ContentPart => {
    const { type, text, data, mimeType } = part;
    if (type === "image" && typeof data === "string" && typeof mimeType === "string")
      return { type: "file", mediaType: mimeType, data: { type: "data", data } };
    return { type: "text", text: asText(type === "text" ? text : part) };
  });
}

/** Words a tool's failures for the model: long ones are cut, and a repeat is named instead of shown again. */
export class FailureNotes {
  readonly #streaks = new Map<string, { message: string; count: number }>();

  succeeded(tool: string): void {
    this.#streaks.delete(tool);
  }

  failed(tool: string, message: string): string {
    const last = this.#streaks.get(tool);
    const count = last?.message === message ? last.count + 1 : 1;
    this.#streaks.set(tool, { message, count });
    return count === 1 ? shorten(message) : `"${tool}" has now failed ${count} times in a row with the same error.`;
  }
}

function shorten(message: string): string {
  const points = [...message];
  if (points.length <= LONGEST_ERROR) return message;
  const [head, tail] = [points.slice(0, ERROR_HEAD).join(""), points.slice(-ERROR_TAIL).join("")];
  return `${head} [… ${points.length - ERROR_HEAD - ERROR_TAIL} characters cut …] ${tail}`;
}
