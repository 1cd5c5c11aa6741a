import { isKeelsonError } from "../../log/errors.ts";
import type { JsonObject } from "../../log/json/value.ts";
import { nearest } from "../../log/suggest.ts";
import { matcherOf } from "../expression/evaluate.ts";
import { type JsonType, SIGNATURES, typeOf, wrongTypeMessage } from "../expression/functions.ts";
import { inspectsSecret, secretNames } from "../expression/secrets.ts";
import type { Expr } from "../ir.ts";
import type { Advice, Place } from "./diagnostics.ts";
import { ANY, canBe, closedType, declaredMembers, describeType, memberType, typesOf } from "./static-type.ts";
import type { Unit } from "./unit.ts";

/** A step that an expression may read. `output` is "undeclared" when there is one, of no known shape. */
export interface ReadableStep {
  output?: JsonObject | "undeclared";
  hasVerdict: boolean;
}

/** What is in scope at one point of a flow. */
export interface Names {
  params: Map<string, JsonObject>;
  vars: Map<string, JsonObject>;
  iter: Map<string, JsonObject>;
  steps: Map<string, ReadableStep>;
  /** Every step id of the flow, in scope or not. */
  stepIds: ReadonlySet<string>;
  /** The step whose expression this is. */
  stepId: string;
  probe?: JsonObject;
  allowsSecrets?: boolean;
}

const ROOTS = ["params", "env", "vars", "iter", "steps", "secrets"];
const TEXT: JsonObject = { type: "string" };
const ENV = closedType(["deviceId", "platform", "runId"].map((name) => ({ name, schema: TEXT })));
const FUNCTIONS = [...SIGNATURES.keys()].filter((name) => name !== "array" && name !== "object");

/** Checks the references and types of one flow's expressions. */
export class ExpressionChecker {
  readonly #unit: Unit;
  readonly #types = new WeakMap<Expr, JsonObject>();

  constructor(unit: Unit) {
    this.#unit = unit;
  }

  /** The expression's type. `wanted` is the one it must have, if any. */
  check(expr: Expr, names: Names, wanted?: JsonType): JsonObject {
    const place = this.#unit.placeOf(expr);
    const type = this.#infer(expr, names, place);
    if (wanted !== undefined && !canBe(type, [wanted])) {
      const hint = "lit" in expr && typeof expr.lit === "string" ? "An expression goes inside ${{ }}." : undefined;
      this.#unit.diagnostics.add("type", place, `This must be of type ${wanted}, not ${describeType(type)}.`, { hint });
    }
    const [secret] = secretNames(expr);
    if (secret !== undefined && (!names.allowsSecrets || inspectsSecret(expr))) {
      const hint = "Everything else is stored in the log. A callee can name the secret itself.";
      const message = "A secret can only be passed to an action, whole or inside text.";
      this.#unit.diagnostics.add("secret", place, message, { near: `secrets.${secret}`, hint });
    }
    return type;
  }

  /** The type found for an expression that has been checked, or for a part of one. */
  typeOf(expr: Expr): JsonObject {
    return this.#types.get(expr) ?? ANY;
  }

  #infer(expr: Expr, names: Names, outer: Place): JsonObject {
    if ("lit" in expr) return { type: typeOf(expr.lit) };
    const place = this.#unit.placeOf(expr, outer);
    const type = "ref" in expr ? this.#reference(expr.ref, names, place) : this.#call(expr, names, place);
    this.#types.set(expr, type);
    return type;
  }

  #call(expr: Extract<Expr, { fn: string }>, names: Names, place: Place): JsonObject {
    const { fn, args } = expr;
    const refuse = (message: string, advice?: Advice): JsonObject => {
      this.#unit.diagnostics.add("type", place, message, { near: `${fn}(`, ...advice });
      return ANY;
    };
    const types = args.map((arg) => this.#infer(arg, names, place));
    const signature = SIGNATURES.get(fn);
    if (signature === undefined) return refuse(`There is no function ${fn}.`, { unknown: [fn, FUNCTIONS] });
    const {
      arity: [least, most],
      accepts = [],
      returns,
    } = signature;
    if (args.length < least || args.length > most)
      return refuse(`${fn} takes ${describeArity(least, most)}, not ${args.length}.`);
    const wrong = types.find((type) => !canBe(type, signature.accepts));
    if (wrong !== undefined) return refuse(wrongTypeMessage(fn, accepts, describeType(wrong)));
    const [left = ANY, right = ANY] = types;
    if (/^(eq|ne|lt|le|gt|ge)$/.test(fn) && !mayMatch(left, right)) {
      const hint = "Nothing is converted on its own: check the quotes, or use string(…) or number(…).";
      return refuse(`This compares ${describeType(left)} with ${describeType(right)}.`, { hint });
    }
    try {
      if (fn === "jsonPath" || fn === "regexMatch") matcherOf(expr);
    } catch (error) {
      if (!isKeelsonError(error)) throw error;
      return refuse(error.message, { hint: error.hint });
    }
    return returns === undefined ? ANY : { type: returns };
  }

  #reference(ref: string, names: Names, place: Place): JsonObject {
    const [root = "", name = "", ...rest] = ref.split(".");
    const refuse: Refuse = (message, advice) => {
      this.#unit.diagnostics.add("reference", place, message, { near: ref, ...advice });
      return ANY;
    };
    if (root === "probe" && names.probe) return descend(names.probe, root, ref.split(".").slice(1), refuse);
    if (!ROOTS.includes(root)) return refuse(`There is nothing named ${root} here.`, unknownRootAdvice(root, names));
    if (name === "") return refuse(`${root} needs a name after it, as in ${root}.name.`);
    if (root === "secrets")
      return /^\w+$/.test(name) && !rest.length ? TEXT : refuse("A secret's name has only letters, digits and _.");
    if (root === "steps") return stepMember(names, name, rest, refuse);
    if (root === "env") {
      const hint = "env is not the process environment: pass a param, or read a secret with secrets.NAME.";
      return descend(ENV, root, [name, ...rest], (message, advice) => refuse(message, { ...advice, hint }));
    }
    const known = names[root as "params" | "vars" | "iter"];
    const type = known.get(name);
    if (type !== undefined) return descend(type, `${root}.${name}`, rest, refuse);
    return refuse(`There is no ${root}.${name} here.`, { unknown: [name, known.keys()] });
  }
}

type Refuse = (message: string, advice?: Advice) => JsonObject;

function describeArity(least: number, most: number): string {
  const amount = least === most ? `${least}` : Number.isFinite(most) ? `${least} or ${most}` : `at least ${least}`;
  return `${amount} argument${most === 1 ? "" : "s"}`;
}

/** A comparison with null is let through: it is how one asks whether something is there. */
function mayMatch(left: JsonObject, right: JsonObject): boolean {
  return canBe(left, typesOf(right)) || canBe(left, ["null"]) || canBe(right, ["null"]);
}

function unknownRootAdvice(root: string, names: Names): Advice {
  if (root === "macro") return { hint: "Only the steps of a macro can read its arguments." };
  if (root === "probe") return { hint: "Only reconcile can read probe." };
  const owner = (["params", "vars", "iter", "steps"] as const).find((scope) => names[scope].has(root));
  if (owner !== undefined) return { hint: `Write ${owner}.${root}.` };
  return { unknown: [root, ROOTS], hint: "Text inside an expression goes in quotes." };
}

function stepMember(names: Names, id: string, [part = "", ...path]: string[], refuse: Refuse): JsonObject {
  const step = names.steps.get(id);
  if (step === undefined && names.stepIds.has(id)) {
    const hint =
      "A step can read earlier steps, except those in the other branch or inside a finished foreach, and in expect its own output.";
    return refuse(`The step ${id} has no result at this point.`, { hint });
  }
  if (step === undefined) return refuse(`There is no step ${id}.`, { unknown: [id, names.stepIds] });
  if (!names.stepId.startsWith(id.slice(0, id.lastIndexOf(":") + 1))) {
    return refuse(`The step ${id} belongs to a macro, so only that macro can read it.`);
  }
  if (part === "verdict" && step.hasVerdict) return descend(TEXT, `steps.${id}.verdict`, path, refuse);
  if (part === "output" && step.output === "undeclared" && path.length > 0) {
    return refuse(`The shape of the output of ${id} is not known.`, {
      hint: `Declare it with expect_schema on ${id}.`,
    });
  }
  if (part === "output" && step.output !== undefined) {
    return step.output === "undeclared" ? ANY : descend(step.output, `steps.${id}.output`, path, refuse);
  }
  if (part === "verdict" || part === "output") return refuse(`The step ${id} has no ${part} to read here.`);
  return refuse(`After steps.${id} comes output or verdict.`, { unknown: [part, ["output", "verdict"]] });
}

function descend(type: JsonObject, owner: string, [key, ...rest]: string[], refuse: Refuse): JsonObject {
  if (key === undefined) return type;
  const member = memberType(type, key);
  const declared = declaredMembers(type);
  if (member === undefined) {
    const hint = key === "length" ? `Write len(${owner}).` : undefined;
    return refuse(`${owner} has no member "${key}".`, { unknown: [key, declared], hint });
  }
  if (!declared.includes(key) && key.length > 3 && nearest(key, declared) !== undefined) {
    refuse(`The schema of ${owner} does not declare "${key}".`, { unknown: [key, declared], severity: "warning" });
  }
  return descend(member, `${owner}.${key}`, rest, refuse);
}
