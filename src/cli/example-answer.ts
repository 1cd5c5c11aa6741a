import { isJsonObject, type Json } from "../log/json/value.ts";

const MAX_CHOICES = 6;
const MAX_DEPTH = 6;
const BLANKS: Record<string, Json> = { string: "…", null: null, array: [] };

/** Answers of a schema's shape: one for each of its first set of choices, with blanks where any value would do. */
export function exampleAnswers(schema: Json | undefined, depth = 0): Json[] {
  if (!isJsonObject(schema) || depth > MAX_DEPTH) return [null];
  if (schema.const !== undefined) return [schema.const];
  if (Array.isArray(schema.enum) && schema.enum.length > 0) return schema.enum.slice(0, MAX_CHOICES);
  const suggested = Array.isArray(schema.examples) ? schema.examples[0] : schema.default;
  if (suggested !== undefined) return [suggested];
  const branches = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(branches) && branches.length > 0) {
    return branches.slice(0, MAX_CHOICES).map((branch) => exampleAnswers(branch, depth + 1)[0] ?? null);
  }
  const [type = schema.properties ? "object" : "null"] = [schema.type].flat();
  if (type === "boolean") return [true, false];
  if (type === "number" || type === "integer") return [lowest(schema.minimum, schema.exclusiveMinimum)];
  if (type !== "object") return [BLANKS[String(type)] ?? null];
  const properties = isJsonObject(schema.properties) ? schema.properties : {};
  const required = Array.isArray(schema.required) ? schema.required.map(String) : [];
  const members = required.map((key) => [key, exampleAnswers(properties[key], depth + 1)] as const);
  const first = Object.fromEntries(members.map(([key, [value = null]]) => [key, value]));
  const [key, choices] = members.find(([, values]) => values.length > 1) ?? [];
  return key === undefined || choices === undefined ? [first] : choices.map((choice) => ({ ...first, [key]: choice }));
}

function lowest(minimum: Json | undefined, above: Json | undefined): number {
  return Math.max(0, typeof minimum === "number" ? minimum : 0, typeof above === "number" ? above + 1 : 0);
}
