import { KeelsonError } from "./errors.ts";
import { isExactNumber } from "./json/number.ts";
import { setOwn } from "./json/object.ts";
import type { Json, JsonObject } from "./json/value.ts";
import { decodeBytes, encodeBytes } from "./value-codec-bytes.ts";
import { decodeError, encodeError } from "./value-codec-errors.ts";

const MAX_DEPTH = 500;
const MAX_SIZE = 64 * 1024 * 1024;
const NODE_SIZE = 8;
const DATA_ONLY = "Pass data only: JSON, Date, BigInt, Map, Set, bytes or errors. Await promises first.";

/** The objects that enclose a value, and the key that leads out of each. */
interface Trail {
  parents: object[];
  keys: (string | number)[];
  /** Of all that has been encoded so far. */
  size: number;
}

/**
 * A fresh copy of a value as JSON. Plain JSON stays plain; the rest becomes `{"$keelson": type, ...}`.
 * Throws `unserializable`, with the path, for a cycle, function, symbol, promise or more than 64 MiB.
 * An Error always encodes.
 */
export function toWire(value: unknown): Json {
  return encode(value, { parents: [], keys: [], size: 0 }, 0);
}

/** A fresh copy of the value that `toWire` was given. A marker that is unknown or damaged stays a plain object. */
export function fromWire(json: Json): unknown {
  if (typeof json !== "object" || json === null) return json;
  if (Array.isArray(json)) return json.map(fromWire);
  if (isExactNumber(json)) return json.valueOf();
  const revive = typeof json.$keelson === "string" ? REVIVERS.get(json.$keelson) : undefined;
  try {
    if (revive) return revive(json);
  } catch {
    // Only JSON from outside can hold such a marker, and there it is data.
  }
  const copy: Record<string, unknown> = {};
  for (const key of Object.keys(json)) setOwn(copy, key, fromWire(json[key] as Json));
  return copy;
}

function encode(value: unknown, trail: Trail, depth: number): Json {
  trail.size += NODE_SIZE + sizeOf(value) + sizeOf(trail.keys[depth - 1]);
  if (trail.size > MAX_SIZE) throw tooLarge(trail, depth);
  switch (typeof value) {
    case "string":
    case "boolean":
      return value;
    case "number":
      if (Object.is(value, -0)) return { $keelson: "number", value: "-0" };
      return Number.isFinite(value) ? value : { $keelson: "number", value: String(value) };
    case "undefined":
      return { $keelson: "undefined" };
    case "bigint":
      return { $keelson: "bigint", value: String(value) };
    case "object":
      return value === null ? null : encodeObject(value, trail, depth);
    default:
      throw unserializable(`is a ${typeof value}`, trail, depth);
  }
}

function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.length;
  return typeof value === "object" && (value instanceof ArrayBuffer || ArrayBuffer.isView(value))
    ? value.byteLength
    : 0;
}

function encodeObject(value: object, trail: Trail, depth: number): Json {
  if (depth > 0 && trail.parents.lastIndexOf(value, depth - 1) >= 0) {
    throw unserializable("refers back to an object that contains it (a cycle)", trail, depth);
  }
  if (depth >= MAX_DEPTH && !(value instanceof Error && depth === MAX_DEPTH)) {
    throw unserializable(
      `is nested more than ${MAX_DEPTH} levels deep`,
      trail,
      depth,
      "Flatten it, or pass it as text.",
    );
  }
  trail.parents[depth] = value;
  const child = (item: unknown, key: string | number): Json => {
    trail.keys[depth] = key;
    return encode(item, trail, depth + 1);
  };
  if (Array.isArray(value)) {
    const items: Json[] = [];
    for (let index = 0; index < value.length; index++) items.push(child(value[index], index));
    return items;
  }
  const isInstance = Object.getPrototypeOf(value) !== Object.prototype;
  const marker = isInstance ? encodeBuiltIn(value, child) : undefined;
  if (marker !== undefined) return marker;
  if ("then" in value && typeof value.then === "function") throw unserializable("is a promise", trail, depth);
  const replaced = "toJSON" in value && typeof value.toJSON === "function" ? value.toJSON() : value;
  return replaced === value ? encodeProperties(value, isInstance, child) : child(replaced, "toJSON()");
}

type EncodeChild = (item: unknown, key: string | number) => Json;

function encodeBuiltIn(value: object, child: EncodeChild): Json | undefined {
  if (value instanceof Date) return { $keelson: "date", value: value.toJSON() };
  // The tag also finds errors from another realm, such as Node's own under a test runner.
  if (value instanceof Error || Object.prototype.toString.call(value) === "[object Error]") {
    return { $keelson: "error", ...encodeError(value as Error, child) };
  }
  if (value instanceof Map) {
    const entries = Array.from(value, ([key, item], at) => [child(key, at), child(item, mapKey(key, at))]);
    return { $keelson: "map", entries };
  }
  if (value instanceof Set) return { $keelson: "set", values: Array.from(value, child) };
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return { $keelson: "bytes", ...encodeBytes(value) };
  if (value instanceof RegExp) return { $keelson: "regexp", source: value.source, flags: value.flags };
  if (value instanceof URL) return { $keelson: "url", value: value.href };
  if (value instanceof String || value instanceof Number || value instanceof Boolean) {
    return child(value.valueOf(), "valueOf()");
  }
  return undefined;
}

function mapKey(key: unknown, position: number): string | number {
  return typeof key === "string" ? key : position;
}

function encodeProperties(value: object, isInstance: boolean, child: EncodeChild): JsonObject {
  const copy: JsonObject = {};
  let looksLikeMarker = false;
  for (const key of Object.keys(value)) {
    const item = (value as Record<string, unknown>)[key];
    // A method bound in a constructor is behaviour, like the ones on the prototype.
    if (isInstance && typeof item === "function") continue;
    looksLikeMarker ||= key === "$keelson" || key === "__salvor_error" || key === "__salvor_suspend";
    setOwn(copy, key, child(item, key));
  }
  return looksLikeMarker ? { $keelson: "object", entries: Object.entries(copy) } : copy;
}

function tooLarge(trail: Trail, depth: number): KeelsonError {
  const hint = "Keep the data in a file or an object store, and pass its name.";
  return unserializable("brings the whole to more than 64 MiB", trail, depth, hint);
}

function unserializable(problem: string, trail: Trail, depth: number, hint = DATA_ONLY): KeelsonError {
  const steps = trail.keys.slice(0, depth).map((key) => {
    return typeof key === "string" && /^[A-Za-z_$][\w$]*(\(\))?$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  });
  const path = `$${steps.join("")}`;
  return new KeelsonError("unserializable", {
    message: `The value at ${path.length > 80 ? `${path.slice(0, 40)}…${path.slice(-39)}` : path} ${problem}, so it cannot be recorded.`,
    hint,
    details: { path },
  });
}

const REVIVERS = new Map<string, (marker: JsonObject) => unknown>([
  ["undefined", () => undefined],
  ["number", ({ value }) => Number(text(value))],
  ["bigint", ({ value }) => BigInt(text(value))],
  ["date", ({ value }) => new Date(value === null ? Number.NaN : text(value))],
  ["map", ({ entries }) => new Map(pairs(entries))],
  ["set", ({ values }) => new Set(list(values).map(fromWire))],
  ["object", ({ entries }) => Object.fromEntries(pairs(entries))],
  ["bytes", ({ type, base64 }) => decodeBytes(text(type), text(base64))],
  ["regexp", ({ source, flags }) => new RegExp(text(source), text(flags))],
  ["url", ({ value }) => new URL(text(value))],
  ["error", (marker) => decodeError(marker, fromWire)],
]);

function text(json: Json | undefined): string {
  if (typeof json !== "string") throw new TypeError("Expected a string");
  return json;
}

function list(json: Json | undefined): Json[] {
  if (!Array.isArray(json)) throw new TypeError("Expected an array");
  return json;
}

function pairs(json: Json | undefined): [unknown, unknown][] {
  return list(json)
    .map(list)
    .map(([key = null, item = null]) => [fromWire(key), fromWire(item)]);
}
