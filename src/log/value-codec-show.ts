import { describeError } from "./errors.ts";
import { isExactNumber } from "./json/number.ts";
import { isJsonObject, type Json } from "./json/value.ts";
import { fromWire } from "./value-codec.ts";

/** One readable line. Plain JSON is shown as JSON, the rest much as JavaScript writes it: `Set {1n, undefined}`. */
export function showWire(json: Json): string {
  return show(json, true);
}

/** Wire values are decoded one marker at a time, so that the exact numbers of an imported log keep their digits. */
function show(value: unknown, onWire: boolean): string {
  if (onWire && isJsonObject(value) && "$keelson" in value) return show(fromWire(value), false);
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value !== "object" || value === null || isExactNumber(value)) {
    return Object.is(value, -0) ? "-0" : String(value);
  }
  if (Array.isArray(value)) return `[${value.map((item) => show(item, onWire)).join(", ")}]`;
  if (Object.getPrototypeOf(value) !== Object.prototype) return showInstance(value);
  const members = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}: ${show(item, onWire)}`);
  return `{${members.join(", ")}}`;
}

function showInstance(value: object): string {
  const inner = (item: unknown): string => show(item, false);
  if (value instanceof Date) return `Date(${value.toJSON() ?? "invalid"})`;
  if (value instanceof Error) return `${value.name}(${inner(describeError(value))})`;
  if (value instanceof Map) return `Map {${Array.from(value, (entry) => entry.map(inner).join(" => ")).join(", ")}}`;
  if (value instanceof Set) return `Set {${Array.from(value, inner).join(", ")}}`;
  if (value instanceof URL) return `URL(${value.href})`;
  if ("byteLength" in value) return `${value.constructor.name}(${value.byteLength} bytes)`;
  return value instanceof RegExp ? String(value) : inner({ ...value });
}
