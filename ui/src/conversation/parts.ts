import { isJsonObject, type Json } from "../../../src/log/json/value.ts";

export type Part =
  | { type: "text" | "reasoning"; text: string }
  | { type: "call"; tool: string; input: Json }
  | { type: "other"; value: Json };

/** The content of a message or a response, in the AI SDK's form or in Anthropic's, which imported logs have. */
export function partsOf(message: Json | undefined): Part[] {
  const content = isJsonObject(message) ? message.content : undefined;
  if (typeof content === "string") return [{ type: "text", text: content }];
  if (Array.isArray(content)) return content.map(toPart);
  return message === undefined ? [] : [{ type: "other", value: message }];
}

function toPart(value: Json): Part {
  const { type, text, thinking, toolName, name, input = null } = isJsonObject(value) ? value : {};
  if (type === "text") return { type, text: String(text) };
  if (type === "reasoning" || type === "thinking") return { type: "reasoning", text: String(text ?? thinking) };
  if (type === "tool-call" || type === "tool_use")
    return { type: "call", tool: String(toolName ?? name), input: parsed(input) };
  return { type: "other", value };
}

/** A response holds a call's arguments as the text that the model wrote, which need not be JSON. */
function parsed(input: Json): Json {
  try {
    return typeof input === "string" ? JSON.parse(input) : input;
  } catch {
    return input;
  }
}
