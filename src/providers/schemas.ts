import type { JsonObject } from "../log/json/value.ts";

export const STRING = { type: "string" };
export const NUMBER = { type: "number" };
export const BOOLEAN = { type: "boolean" };

/** The schema of an object with just these keys. */
export function object(required: JsonObject, optional: JsonObject = {}): JsonObject {
  return {
    type: "object",
    properties: { ...required, ...optional },
    required: Object.keys(required),
    additionalProperties: false,
  };
}

/** Values that are sent as text; YAML makes numbers and booleans of them unless they are quoted. */
export type Scalar = string | number | boolean;
export const SCALAR = { type: ["string", "number", "boolean"] };
export const SCALAR_MAP = { type: "object", additionalProperties: SCALAR };
