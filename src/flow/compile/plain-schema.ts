import { isJsonObject, type Json } from "../../log/json/value.ts";

const TYPES: Json[] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const isText = (value: Json): boolean => typeof value === "string";
const isNumber = (value: Json): boolean => typeof value === "number";

const KEYWORDS = new Map<string, (value: Json) => boolean>([
  ["type", (value) => [value].flat().every((type) => TYPES.includes(type))],
  ["properties", (value) => isJsonObject(value) && Object.values(value).every(isPlainSchema)],
  ["required", (value) => Array.isArray(value) && value.every(isText)],
  ["enum", (value) => Array.isArray(value) && value.length > 0],
  ...["items", "additionalProperties"].map((keyword) => [keyword, isPlainSchema] as const),
  ...["const", "default", "title", "description"].map((keyword) => [keyword, () => true] as const),
  ...["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"].map(
    (keyword) => [keyword, isNumber] as const,
  ),
]);

/**
 * True for a schema of common keywords that are all used rightly. To find that out by building a validator takes
 * milliseconds, which adds up in a flow with a schema on every step.
 */
export function isPlainSchema(schema: Json): boolean {
  if (!isJsonObject(schema)) return typeof schema === "boolean";
  return Object.entries(schema).every(([keyword, value]) => KEYWORDS.get(keyword)?.(value));
}
