import type { JSONSchema7, LanguageModelV4FunctionTool } from "@ai-sdk/provider";
import { isJsonObject, type Json, type JsonObject } from "../log/json/value.ts";

// Providers take only plain names, and only objects as arguments. Tools and answers are free of both limits.

export const ANSWER_TOOL = "keelson_answer";

export function offeredName(name: string): string {
  return name.replace(/[^\w-]/g, "_").slice(0, 64);
}

export function toOffer(name: string, description: string | null, schema: JsonObject): LanguageModelV4FunctionTool {
  return {
    type: "function",
    name: offeredName(name),
    ...(description !== null && { description }),
    inputSchema: offeredSchema(schema) as JSONSchema7,
  };
}

export function offeredSchema(schema: JsonObject): JsonObject {
  if (!isWrapped(schema)) return { type: "object", properties: {}, ...schema };
  const { $schema: _draft, $defs, definitions, ...input } = schema;
  // References point from the root, so what they name moves up to the new one.
  const named = { ...($defs !== undefined && { $defs }), ...(definitions !== undefined && { definitions }) };
  return { type: "object", properties: { input }, required: ["input"], additionalProperties: false, ...named };
}

/** The value inside the arguments that a model gave for this schema. */
export function fromArguments(schema: JsonObject, given: Json): Json {
  return isWrapped(schema) && isJsonObject(given) && given.input !== undefined ? given.input : given;
}

function isWrapped(schema: JsonObject): boolean {
  if (schema.type !== undefined) return schema.type !== "object";
  return ["anyOf", "oneOf", "allOf", "enum", "const", "$ref"].some((keyword) => keyword in schema);
}
