import { KeelsonError } from "../../log/errors.ts";
import { isJsonObject, type Json } from "../../log/json/value.ts";

export type JsonType = "null" | "boolean" | "number" | "string" | "array" | "object";

export interface Signature {
  /** The fewest and the most arguments. */
  arity: readonly [number, number];
  /** The types that every argument may have. Absent: any. */
  accepts?: readonly JsonType[];
  /** Absent when it depends on the arguments. */
  returns?: JsonType;
}

const MANY = Number.POSITIVE_INFINITY;
const logic = (least: number, most: number): Signature => ({
  arity: [least, most],
  accepts: ["boolean"],
  returns: "boolean",
});
const test: Signature = { arity: [2, 2], returns: "boolean" };
const order: Signature = { ...test, accepts: ["number", "string"] };
const arithmetic: Signature = { arity: [2, 2], accepts: ["number"], returns: "number" };

export const SIGNATURES: ReadonlyMap<string, Signature> = new Map<string, Signature>([
  ["eq", test],
  ["ne", test],
  ["not", logic(1, 1)],
  ["and", logic(2, MANY)],
  ["or", logic(2, MANY)],
  ["concat", { arity: [1, MANY], accepts: ["string"], returns: "string" }],
  ["len", { arity: [1, 1], accepts: ["string", "array"], returns: "number" }],
  ["coalesce", { arity: [2, MANY] }],
  ["jsonPath", { arity: [2, 2] }],
  ["regexMatch", { arity: [2, 3], accepts: ["string"], returns: "boolean" }],
  ["lt", order],
  ["le", order],
  ["gt", order],
  ["ge", order],
  ["add", arithmetic],
  ["sub", arithmetic],
  ["mul", arithmetic],
  ["div", arithmetic],
  ["mod", arithmetic],
  ["contains", test],
  ["string", { arity: [1, 1], returns: "string" }],
  ["number", { arity: [1, 1], accepts: ["string", "number"], returns: "number" }],
  ["array", { arity: [0, MANY], returns: "array" }],
  ["object", { arity: [0, MANY], returns: "object" }],
]);

/** The functions that need all of their arguments and nothing else. `accepts` has been checked. */
export const STRICT_FUNCTIONS: Record<string, (args: Json[]) => Json> = {
  eq: ([left, right]) => isEqual(left, right),
  ne: ([left, right]) => !isEqual(left, right),
  not: ([value]) => !value,
  concat: (parts) => parts.join(""),
  len: ([value]) => [...(value as string | Json[])].length,
  lt: (args) => compare(args) < 0,
  le: (args) => compare(args) <= 0,
  gt: (args) => compare(args) > 0,
  ge: (args) => compare(args) >= 0,
  add: calculate((left, right) => left + right),
  sub: calculate((left, right) => left - right),
  mul: calculate((left, right) => left * right),
  div: calculate((left, right) => left / right),
  mod: calculate((left, right) => left % right),
  contains,
  string: ([value]) => (typeof value === "string" ? value : JSON.stringify(value)),
  number: ([value]) => toNumber(value as string | number),
  array: (items) => items,
  object: (args) => Object.fromEntries(pairs(args).map(([key, value]) => [toKey(key), value])),
};

export function typeOf(value: Json | undefined): JsonType {
  if (value === null || value === undefined) return "null";
  return Array.isArray(value) ? "array" : (typeof value as JsonType);
}

export function expressionFailed(message: string, hint?: string): KeelsonError {
  return new KeelsonError("expression_failed", { message, hint });
}

export function wrongTypeMessage(fn: string, accepts: readonly JsonType[], found: string): string {
  const advice = fn === "concat" ? " Nothing is converted on its own: write string(…) around the value." : "";
  return `${fn} takes ${accepts.join(" or ")} values, not ${found}.${advice}`;
}

/** The arguments of `object` as keys with their values. */
export function pairs<Item>(args: readonly Item[]): [Item, Item][] {
  if (args.length % 2 !== 0) throw expressionFailed("object takes a value after each key.");
  return args.flatMap((key, index): [Item, Item][] => (index % 2 === 0 ? [[key, args[index + 1] as Item]] : []));
}

/** Not `isDeepStrictEqual`, for which 0 and -0 differ although the log writes both as 0. */
function isEqual(left: Json | undefined, right: Json | undefined): boolean {
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => isEqual(item, right[index]));
  }
  if (!isJsonObject(left) || !isJsonObject(right)) return left === right;
  const keys = Object.keys(left);
  if (keys.length !== Object.keys(right).length) return false;
  return keys.every((key) => Object.hasOwn(right, key) && isEqual(left[key], right[key]));
}

function compare([left, right]: Json[]): number {
  if (typeof left !== typeof right) {
    throw expressionFailed(`A ${typeOf(left)} and a ${typeOf(right)} have no order.`, "Convert one with number(…).");
  }
  if (left === right) return 0;
  return (left as number) < (right as number) ? -1 : 1;
}

function calculate(operation: (left: number, right: number) => number): (args: Json[]) => number {
  return ([left, right]) => {
    const result = operation(left as number, right as number);
    if (!Number.isFinite(result)) throw expressionFailed(`Calculating with ${left} and ${right} gives no number.`);
    return result;
  };
}

function contains([whole, part]: Json[]): boolean {
  if (Array.isArray(whole)) return whole.some((item) => isEqual(item, part));
  if (typeof whole === "string" && typeof part === "string") return whole.includes(part);
  throw expressionFailed(
    `contains takes an array and an item, or two strings, not ${typeOf(whole)} and ${typeOf(part)}.`,
  );
}

function toNumber(value: string | number): number {
  const text = String(value).trim();
  if (/^[-+]?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(text) && Number.isFinite(Number(text))) return Number(text);
  throw expressionFailed(`${JSON.stringify(text.slice(0, 80))} is not a number.`);
}

function toKey(key: Json): string {
  if (typeof key === "string") return key;
  throw expressionFailed(`The key of an object must be a string, not ${typeOf(key)}.`);
}
