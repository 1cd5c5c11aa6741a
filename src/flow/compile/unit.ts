import { compileSchema, type JsonSchema } from "../../kernel/json-schema.ts";
import { isKeelsonError } from "../../log/errors.ts";
import { isJsonObject, type Json } from "../../log/json/value.ts";
import { arrayOf, objectOf, parseString } from "../expression/parse.ts";
import type { Expr, ExprMap, FlowRef } from "../ir.ts";
import { type Diagnostics, type Place, TOP, within } from "./diagnostics.ts";
import { isPlainSchema } from "./plain-schema.ts";
import type { Targets } from "./targets.ts";
import type { FlowSource } from "./vocabulary.ts";

/** One flow file while it is being compiled. */
export class Unit {
  readonly source: FlowSource;
  readonly diagnostics: Diagnostics;
  readonly targets: Targets;
  /** Each `ref` is filled in once its file has been compiled. */
  readonly callees: { path: string; place: Place; ref: FlowRef }[] = [];
  /** What macros have expanded to so far. */
  readonly expanded = { steps: 0, characters: 0 };
  readonly #places = new WeakMap<object, Place>();
  readonly #usableSchemas = new Set<string>();

  constructor(source: FlowSource, diagnostics: Diagnostics, targets: Targets) {
    this.source = source;
    this.diagnostics = diagnostics;
    this.targets = targets;
  }

  /** Remembers where a part of the IR was written, for later stages and the source map. */
  placed<Part extends object>(part: Part, place: Place): Part {
    this.#places.set(part, place);
    return part;
  }

  placeOf(part: object, otherwise = TOP): Place {
    return this.#places.get(part) ?? otherwise;
  }

  /** Any YAML value as an expression. Strings may hold `${{ }}` at any depth. */
  expr(value: Json, place: Place): Expr {
    if (Array.isArray(value))
      return this.placed(arrayOf(value.map((item, at) => this.expr(item, within(place, at)))), place);
    if (isJsonObject(value)) return this.placed(objectOf(Object.entries(this.exprs(value, place))), place);
    if (typeof value !== "string") return this.placed({ lit: value }, place);
    return this.placed(this.parsed(place, () => parseString(value)) ?? { lit: null }, place);
  }

  exprs(values: Record<string, Json> | undefined, place: Place): ExprMap {
    const entries = Object.entries(values ?? {}).map(([key, value]) => [key, this.expr(value, within(place, key))]);
    return this.placed(Object.fromEntries(entries), place);
  }

  /** Runs a parser and reports its refusal. */
  parsed<Result>(place: Place, parse: () => Result): Result | undefined {
    try {
      return parse();
    } catch (error) {
      if (!isKeelsonError(error, "invalid_expression")) throw error;
      const hint = "Text inside an expression goes in quotes. To write ${{ itself, use ${{ '${{' }}.";
      this.diagnostics.add("expression", place, error.message, { near: String(error.details?.near), hint });
      return undefined;
    }
  }

  /** For a value that the IR keeps as written. */
  refuseExpressions(value: unknown, place: Place, hint: string): void {
    if (!JSON.stringify(value).includes("${{")) return;
    this.diagnostics.add("expression", place, "An expression cannot stand here.", { near: "${{", hint });
  }

  schema<Schema extends JsonSchema | undefined>(schema: Schema, place: Place): Schema {
    if (typeof schema !== "object" || isPlainSchema(schema)) return schema;
    const text = JSON.stringify(schema);
    if (this.#usableSchemas.has(text)) return schema;
    try {
      compileSchema(schema);
      this.#usableSchemas.add(text);
    } catch (error) {
      if (!isKeelsonError(error)) throw error;
      this.diagnostics.add("schema", place, error.message, { hint: error.hint });
    }
    return schema;
  }

  callee(path: string, place: Place): FlowRef {
    const ref = this.placed({ flowId: "", irHash: "" }, place);
    this.callees.push({ path, place, ref });
    return ref;
  }
}

/** The IR leaves a key out instead of giving it no value. */
export function defined<Fields extends object>(fields: Fields): Fields {
  const kept = {} as Fields;
  for (const key in fields) if (fields[key] !== undefined) kept[key] = fields[key];
  return kept;
}

/** A set, in the one order that the hashes expect. */
export function inOrder<Item>(items: readonly Item[], order: readonly Item[]): Item[] {
  return order.filter((item) => items.includes(item));
}
