import { isJsonObject, type Json, type JsonObject } from "../../log/json/value.ts";
import type { Expr, ExprMap } from "../ir.ts";
import { membersOf } from "./parse.ts";

const PREFIX = "secrets.";

/** The only functions through which a secret may pass: they place it without looking at it. */
const CARRIERS = ["concat", "array", "object"];

/** The text that stands for a secret in frozen inputs and in the log. */
export function secretHandle(name: string): string {
  return `\${{ ${PREFIX}${name} }}`;
}

export function secretNames(expr: Expr): string[] {
  if ("fn" in expr) return expr.args.flatMap(secretNames);
  return "ref" in expr && expr.ref.startsWith(PREFIX) ? [expr.ref.slice(PREFIX.length)] : [];
}

/** Whether the expression computes with a secret, which would put something derived from it into the log. */
export function inspectsSecret(expr: Expr): boolean {
  if (!("fn" in expr)) return false;
  const isOpaque = (index: number): boolean => CARRIERS.includes(expr.fn) && (expr.fn !== "object" || index % 2 === 1);
  return expr.args.some((arg, index) => (isOpaque(index) ? inspectsSecret(arg) : secretNames(arg).length > 0));
}

/**
 * The arguments to dispatch: the frozen ones with each handle replaced by its secret. The expressions say where
 * a secret belongs, so data that merely looks like a handle stays data.
 */
export function revealSecrets(args: ExprMap, frozen: JsonObject, read: (name: string) => string): JsonObject {
  return mapMembers(frozen, new Map(Object.entries(args)), read);
}

function reveal(expr: Expr | undefined, frozen: Json, read: (name: string) => string): Json {
  const names = expr === undefined ? [] : secretNames(expr);
  if (expr === undefined || names.length === 0) return frozen;
  if (typeof frozen === "string") {
    return frozen.replace(/\$\{\{ secrets\.(\w+) \}\}/g, (handle, name) =>
      names.includes(name) ? read(name) : handle,
    );
  }
  const members = new Map(membersOf(expr));
  if (Array.isArray(frozen)) return frozen.map((item, index) => reveal(members.get(String(index)), item, read));
  return isJsonObject(frozen) ? mapMembers(frozen, members, read) : frozen;
}

function mapMembers(frozen: JsonObject, exprs: Map<string, Expr>, read: (name: string) => string): JsonObject {
  return Object.fromEntries(Object.entries(frozen).map(([key, value]) => [key, reveal(exprs.get(key), value, read)]));
}
