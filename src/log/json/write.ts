import { assert } from "../errors.ts";
import { type AnyNumber, isExactNumber } from "./number.ts";
import { hasNotedOrder, keysInOrder } from "./object.ts";

/** What the ways of writing compact JSON differ in. */
export interface JsonStyle {
  keys(object: object): string[];
  number(value: AnyNumber): string;
}

const AS_READ: JsonStyle = {
  keys: keysInOrder,
  number: (value) => (typeof value === "number" ? JSON.stringify(value) : String(value)),
};

/** Compact JSON of plain JSON, exact numbers and bigints. A property that is undefined is left out. */
export function writeJson(value: unknown, style: JsonStyle): string {
  if (value === null || typeof value === "string" || typeof value === "boolean") return JSON.stringify(value);
  if (typeof value === "number" || typeof value === "bigint" || isExactNumber(value)) return style.number(value);
  assert(typeof value === "object", `JSON cannot hold a value of type ${typeof value}`);
  if (Array.isArray(value)) return `[${Array.from(value, (item) => writeJson(item ?? null, style)).join(",")}]`;
  let members = "";
  for (const key of style.keys(value)) {
    const item = Object.hasOwn(value, key) ? (value as Record<string, unknown>)[key] : undefined;
    if (item !== undefined) members += `${members && ","}${JSON.stringify(key)}:${writeJson(item, style)}`;
  }
  return `{${members}}`;
}

/** `JSON.stringify` that keeps what `parseExact` kept, and writes a bigint as its digits. */
export function stringifyExact(value: unknown): string {
  if (value === null || Number.isSafeInteger(value)) return `${value}`;
  return isPlain(value) ? JSON.stringify(value) : writeJson(value, AS_READ);
}

function isPlain(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return typeof value !== "bigint";
  if (Array.isArray(value)) return value.every(isPlain);
  if (isExactNumber(value) || hasNotedOrder(value)) return false;
  for (const key in value) if (!isPlain((value as Record<string, unknown>)[key])) return false;
  return true;
}
