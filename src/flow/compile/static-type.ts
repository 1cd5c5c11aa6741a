// The compiler's idea of a value's type is a JSON Schema. It refuses only what that schema rules out for certain.
import { isJsonObject, type Json, type JsonObject } from "../../log/json/value.ts";
import { type JsonType, typeOf } from "../expression/functions.ts";

export const ANY: JsonObject = {};

export function toType(schema: Json | undefined): JsonObject {
  return isJsonObject(schema) ? schema : ANY;
}

/** Undefined when the schema does not say. */
export function typesOf(schema: JsonObject): JsonType[] | undefined {
  const values = "const" in schema ? [schema.const] : schema.enum;
  if (Array.isArray(values)) return [...new Set(values.map(typeOf))];
  if (schema.type === undefined) return undefined;
  return [schema.type].flat().map((type) => (type === "integer" ? "number" : (type as JsonType)));
}

export function canBe(schema: JsonObject, wanted: readonly JsonType[] | undefined): boolean {
  return wanted === undefined || (typesOf(schema)?.some((type) => wanted.includes(type)) ?? true);
}

export function describeType(schema: JsonObject): string {
  return typesOf(schema)?.join(" or ") ?? "any value";
}

export function declaredMembers(schema: JsonObject): string[] {
  return Object.keys(toType(schema.properties));
}

export function itemType(schema: JsonObject): JsonObject {
  return schema.prefixItems === undefined ? toType(schema.items) : ANY;
}

/** Undefined when no value of the type has this member. */
export function memberType(schema: JsonObject, key: string): JsonObject | undefined {
  const isIndex = /^\d+$/.test(key);
  if (!canBe(schema, isIndex ? ["array", "object"] : ["object"])) return undefined;
  const properties = toType(schema.properties);
  if (Object.hasOwn(properties, key)) return toType(properties[key]);
  if (isIndex && canBe(schema, ["array"])) return itemType(schema);
  if (schema.patternProperties !== undefined) return ANY;
  return schema.additionalProperties === false ? undefined : toType(schema.additionalProperties);
}

/** A map with exactly these members. */
export function closedType(members: { name: string; schema: Json; required?: boolean }[]): JsonObject {
  return {
    type: "object",
    properties: Object.fromEntries(members.map(({ name, schema }) => [name, schema])),
    required: members.filter(({ required }) => required).map(({ name }) => name),
    additionalProperties: false,
  };
}
