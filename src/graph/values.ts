import { isDeepStrictEqual } from "node:util";
import { compareCodePoints } from "../log/json/canonical.ts";
import { isJsonObject } from "../log/json/value.ts";

/** Field names and array indexes. */
export type Path = readonly (string | number)[];

/** Undefined when the path leads nowhere. Only a value's own fields count, never what it inherits. */
export function valueAt(root: unknown, path: Path): unknown {
  let value = root;
  for (const step of path) {
    if (typeof step === "number") value = Array.isArray(value) ? value[step] : undefined;
    else value = isJsonObject(value) && Object.hasOwn(value, step) ? value[step] : undefined;
  }
  return value;
}

const isNumeric = (value: unknown): value is number | bigint => typeof value === "number" || typeof value === "bigint";

/** Negative, zero or positive. Undefined unless both are numbers (and not NaN) or both are strings. */
export function compare(left: unknown, right: unknown): number | undefined {
  if (typeof left === "string" && typeof right === "string") return compareCodePoints(left, right);
  if (!isNumeric(left) || !isNumeric(right)) return undefined;
  if (left < right) return -1;
  if (left > right) return 1;
  return left <= right ? 0 : undefined;
}

export function isEqual(left: unknown, right: unknown): boolean {
  return isNumeric(left) && isNumeric(right) ? compare(left, right) === 0 : isDeepStrictEqual(left, right);
}
