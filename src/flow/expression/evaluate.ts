import { assert } from "../../log/errors.ts";
import { isJsonObject, type Json, type JsonObject } from "../../log/json/value.ts";
import type { Expr, ExprMap } from "../ir.ts";
import { expressionFailed, SIGNATURES, STRICT_FUNCTIONS, typeOf, wrongTypeMessage } from "./functions.ts";
import { compileJsonPath, compileRegex } from "./patterns.ts";
import { secretHandle } from "./secrets.ts";

/** What the expressions of one flow can read at one moment. */
export interface Scope {
  params: JsonObject;
  /** `deviceId`, `platform` and `runId`. */
  env: JsonObject;
  vars: JsonObject;
  iter: JsonObject;
  /** The latest result of each step by id. A step without an output or verdict leaves that key out. */
  steps: { get(stepId: string): { output?: Json; verdict?: string } | undefined };
  /** Only while a mutation's probe runs. */
  probe?: { key: string; output?: Json };
}

type Call = Extract<Expr, { fn: string }>;

/** Throws `expression_failed`. A secret gives its handle, never its value: see `revealSecrets`. */
export function evaluate(expr: Expr, scope: Scope): Json {
  if ("lit" in expr) return expr.lit;
  if ("fn" in expr) return call(expr, scope);
  const value = lookUp(expr.ref, scope);
  if (value !== undefined) return value;
  throw expressionFailed(`${expr.ref} has no value.`, "Where that is expected, give a fallback with coalesce(…, …).");
}

export function evaluateAll(exprs: ExprMap, scope: Scope): JsonObject {
  return Object.fromEntries(Object.entries(exprs).map(([name, expr]) => [name, evaluate(expr, scope)]));
}

function lookUp(ref: string, scope: Scope): Json | undefined {
  const [root, name = "", ...rest] = ref.split(".");
  if (root === "secrets") return secretHandle(name);
  if (root === "steps") return rest.reduce(member, scope.steps.get(name) as Json | undefined);
  return [name, ...rest].reduce(member, scope[root as "params" | "env" | "vars" | "iter" | "probe"]);
}

function member(value: Json | undefined, key: string): Json | undefined {
  if (Array.isArray(value)) return /^\d+$/.test(key) ? value[Number(key)] : undefined;
  return isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

function call(expr: Call, scope: Scope): Json {
  const { fn, args } = expr;
  const accepts = SIGNATURES.get(fn)?.accepts;
  const argument = (arg: Expr): Json => {
    const value = evaluate(arg, scope);
    if (accepts === undefined || accepts.includes(typeOf(value))) return value;
    throw expressionFailed(wrongTypeMessage(fn, accepts, typeOf(value)));
  };
  if (fn === "and") return args.every(argument);
  if (fn === "or") return args.some(argument);
  if (fn === "coalesce") return coalesce(args, scope);
  const values = args.map(argument);
  if (fn === "jsonPath" || fn === "regexMatch") return matcherOf(expr)(values[0] as string);
  const apply = STRICT_FUNCTIONS[fn];
  assert(apply !== undefined, `the IR calls the unknown function ${fn}`);
  return apply(values);
}

function coalesce(args: Expr[], scope: Scope): Json {
  for (const arg of args) {
    const value = "ref" in arg ? lookUp(arg.ref, scope) : evaluate(arg, scope);
    if (value !== undefined && value !== null) return value;
  }
  return null;
}

const matchers = new WeakMap<Call, (subject: string) => Json>();

/** The compiled pattern of a `jsonPath` or `regexMatch` call. Throws `expression_failed` for a bad one. */
export function matcherOf(expr: Call): (subject: string) => Json {
  let matcher = matchers.get(expr);
  if (matcher !== undefined) return matcher;
  const [pattern = "", flags] = expr.args.slice(1).map((arg) => {
    if ("lit" in arg && typeof arg.lit === "string") return arg.lit;
    throw expressionFailed(`After its first argument, ${expr.fn} takes only strings that are written out.`);
  });
  matcher = expr.fn === "jsonPath" ? compileJsonPath(pattern) : compileRegex(pattern, flags);
  matchers.set(expr, matcher);
  return matcher;
}
