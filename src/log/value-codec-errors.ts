import { KeelsonError } from "./errors.ts";
import { setOwn } from "./json/object.ts";
import { isJsonObject, type Json, type JsonObject } from "./json/value.ts";

const CLASSES = new Map<string, () => Error>([
  ...[TypeError, RangeError, SyntaxError, ReferenceError, EvalError, URIError].map((Class): [string, () => Error] => [
    Class.name,
    () => new Class(),
  ]),
  ["AggregateError", () => new AggregateError([])],
  ["KeelsonError", () => new KeelsonError("", { message: "" })],
]);
const TEXTS = ["name", "message", "stack"];
/** Looked up by name, because they are often inherited or hidden from enumeration. */
const WELL_KNOWN = ["code", "cause", "errors"];

/** The fields of an error's marker. A failure must always be recordable, so what cannot be encoded is left out. */
export function encodeError(error: Error, encode: (value: unknown, key: string) => Json): JsonObject {
  const fields: JsonObject = { name: "Error", message: "" };
  const data: JsonObject = {};
  for (const key of new Set([...TEXTS, ...WELL_KNOWN, ...Object.keys(error)])) {
    try {
      const value: unknown = Reflect.get(error, key);
      if (value === undefined) continue;
      if (TEXTS.includes(key)) fields[key] = String(value);
      else setOwn(WELL_KNOWN.includes(key) ? fields : data, key, encode(value, key));
    } catch {
      // A socket, a cycle or a getter that throws.
    }
  }
  return Object.keys(data).length > 0 ? { ...fields, data } : fields;
}

export function decodeError(fields: JsonObject, decode: (json: Json) => unknown): Error {
  const error = CLASSES.get(String(fields.name))?.() ?? new Error();
  const define = (key: string, value: unknown, enumerable: boolean): void => {
    Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true });
  };
  // Even an absent stack is set, or the error would point at this function.
  define("stack", fields.stack, false);
  define("message", fields.message ?? "", false);
  if (typeof fields.name === "string" && error.name !== fields.name) define("name", fields.name, false);
  for (const key of WELL_KNOWN) {
    const json = fields[key];
    if (json !== undefined) define(key, decode(json), key === "code");
  }
  if (isJsonObject(fields.data)) for (const [key, json] of Object.entries(fields.data)) define(key, decode(json), true);
  return error;
}
