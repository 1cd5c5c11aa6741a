import { isJsonObject, type Json, type JsonObject } from "../../../src/log/json/value.ts";

/** How a value is edited. Whatever has no control of its own is edited as JSON. */
export type Control = "choice" | "text" | "number" | "object" | "list" | "json";

const MAX_HOPS = 16;

/** The schema behind local references and behind an alternative of null, which is how "optional" is often written. */
export function resolve(schema: Json | undefined, root: JsonObject): JsonObject {
  let found = isJsonObject(schema) ? schema : {};
  for (let hop = 0; hop < MAX_HOPS; hop++) {
    const { $ref, anyOf, ...own } = found;
    const inner = typeof $ref === "string" ? pointedAt($ref, root) : soleAlternative(anyOf);
    if (!isJsonObject(inner)) break;
    found = { ...inner, ...own };
  }
  return found;
}

function pointedAt(reference: string, root: JsonObject): Json | undefined {
  const [base, ...keys] = reference.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  if (base !== "#") return undefined;
  return keys.reduce<Json | undefined>((at, key) => (isJsonObject(at) ? at[key] : undefined), root);
}

function soleAlternative(anyOf: Json | undefined): Json | undefined {
  const others = Array.isArray(anyOf) ? anyOf.filter((option) => !isJsonObject(option) || option.type !== "null") : [];
  return others.length === 1 ? others[0] : undefined;
}

export function typeOf({ type, properties }: JsonObject): Json | undefined {
  const types = [type ?? (properties && "object")].flat().filter((name) => name !== "null");
  return types.length === 1 ? types[0] : undefined;
}

export function choicesOf(schema: JsonObject): Json[] | undefined {
  if (Array.isArray(schema.enum)) return schema.enum;
  if (schema.const !== undefined) return [schema.const];
  return typeOf(schema) === "boolean" ? [true, false] : undefined;
}

export function propertiesOf({ properties }: JsonObject): [name: string, schema: Json][] {
  return isJsonObject(properties) ? Object.entries(properties) : [];
}

export function requiredOf({ required }: JsonObject): Json[] {
  return Array.isArray(required) ? required : [];
}

/** A value that its control could not show whole is edited as JSON, so that nobody approves what they cannot see. */
export function controlFor(schema: JsonObject, value: Json | undefined): Control {
  const isUnset = value === undefined || value === null;
  const choices = choicesOf(schema);
  if (choices) return isUnset || choices.includes(value) ? "choice" : "json";
  const type = typeOf(schema);
  if (type === "string" && (isUnset || typeof value === "string")) return "text";
  if ((type === "number" || type === "integer") && (isUnset || typeof value === "number")) return "number";
  if (type === "array" && isJsonObject(schema.items) && (isUnset || Array.isArray(value))) return "list";
  const names = propertiesOf(schema).map(([name]) => name);
  const fits = isUnset || (isJsonObject(value) && Object.keys(value).every((key) => names.includes(key)));
  return type === "object" && names.length > 0 && fits ? "object" : "json";
}

/** What a new field starts with: its default, or the required parts that have one. */
export function initialValue(given: Json | undefined, root: JsonObject, depth = 0): Json | undefined {
  const schema = resolve(given, root);
  if (schema.default !== undefined || schema.const !== undefined) return schema.default ?? schema.const;
  if (typeOf(schema) === "array") return [];
  if (typeOf(schema) !== "object" || depth > MAX_HOPS) return undefined;
  const members = propertiesOf(schema).flatMap(([name, member]) => {
    const isWanted = requiredOf(schema).includes(name) || resolve(member, root).default !== undefined;
    const value = isWanted ? initialValue(member, root, depth + 1) : undefined;
    return value === undefined ? [] : [[name, value]];
  });
  return Object.fromEntries(members);
}

/** The one required property of an answer, when it is a choice small enough to be a row of buttons. */
export function decisionOf(schema: JsonObject): { name: string; choices: Json[] } | undefined {
  const [name, ...others] = requiredOf(schema);
  const property = propertiesOf(schema).find(([candidate]) => candidate === name);
  const choices = property && choicesOf(resolve(property[1], schema));
  return property && choices && others.length === 0 && choices.length <= 4 ? { name: property[0], choices } : undefined;
}

export function choiceLabel(choice: Json): string {
  if (typeof choice === "boolean") return choice ? "Yes" : "No";
  return typeof choice === "string" ? choice : JSON.stringify(choice);
}
