import { isJsonObject, type Json, type JsonObject } from "../../log/json/value.ts";
import { membersOf, parseTemplate, printExpr } from "../expression/parse.ts";
import type { Expr } from "../ir.ts";
import { type Place, TOP, within } from "./diagnostics.ts";
import { reportUnknownKey } from "./shape.ts";
import type { Unit } from "./unit.ts";

const MAX_DEPTH = 8;
const MAX_STEPS = 20_000;
const MAX_CHARACTERS = 8 * 1024 * 1024;

/** The steps that one use of a macro stands for, with its arguments filled in, and where they are written. */
export function expandMacro(
  unit: Unit,
  macro: string,
  site: JsonObject,
  place: Place,
): { steps: Json[]; place: Place } {
  const { params = [], steps = [] } = unit.source.macros?.[macro] ?? {};
  const origin = [...place.origin, { macro, path: place.path }];
  const body = { ...within(TOP, "macros", macro, "steps"), origin };
  const args = isJsonObject(site[macro]) ? site[macro] : {};
  const at = within(place, macro);
  const unknown = Object.keys(args).filter((name) => !params.includes(name));
  const missing = params.filter((name) => !Object.hasOwn(args, name));
  for (const name of unknown) reportUnknownKey(name, params, at, unit.diagnostics);
  if (unknown.length > 0) return { steps: [], place: body };
  if (missing.length > 0) {
    unit.diagnostics.add("macro", at, `The macro ${macro} needs ${missing.join(", ")}.`, { part: "key" });
  } else if (place.origin.some((use) => use.macro === macro)) {
    unit.diagnostics.add("macro", at, `The macro ${macro} uses itself.`, {
      part: "key",
      hint: "To repeat steps, use foreach.",
    });
  } else if (origin.length > MAX_DEPTH) {
    unit.diagnostics.add("macro", at, `Macros nest more than ${MAX_DEPTH} deep.`, { part: "key" });
  } else if (charge(unit, steps, steps.length, at)) {
    const filler = new Filler(unit, args, at, new Map(stepIds(steps).map((id) => [id, `${site.id}:${id}`])));
    return { steps: filler.value(steps, body) as Json[], place: body };
  }
  return { steps: [], place: body };
}

/** Counts text before it is copied, so that a few macros cannot multiply into more than the compiler can hold. */
function charge(unit: Unit, value: Json, steps: number, place: Place): boolean {
  const { expanded } = unit;
  const fits = (): boolean => expanded.steps <= MAX_STEPS && expanded.characters <= MAX_CHARACTERS;
  if (!fits()) return false;
  expanded.steps += steps;
  expanded.characters += JSON.stringify(value).length;
  if (fits()) return true;
  const hint = "Repeat steps with foreach, or move them into a flow of their own and call it.";
  unit.diagnostics.add("macro", place, "The macros expand to more than 20,000 steps or 8 MiB.", { hint });
  return false;
}

function stepIds(steps: Json | undefined): string[] {
  if (!Array.isArray(steps)) return [];
  return steps.filter(isJsonObject).flatMap((step) => {
    const bodies = [step.then, step.else, isJsonObject(step.foreach) ? step.foreach.steps : null];
    return [String(step.id), ...bodies.flatMap(stepIds)];
  });
}

/** Writes a macro's body again without `macro.x`, and with references to its own steps under their full ids. */
class Filler {
  readonly #unit: Unit;
  readonly #args: JsonObject;
  readonly #site: Place;
  readonly #fullIds: Map<string, string>;

  constructor(unit: Unit, args: JsonObject, site: Place, fullIds: Map<string, string>) {
    this.#unit = unit;
    this.#args = args;
    this.#site = site;
    this.#fullIds = fullIds;
  }

  value(value: Json, place: Place): Json {
    if (typeof value === "string") return this.#text(value, place);
    if (Array.isArray(value)) return value.map((item, index) => this.value(item, within(place, index)));
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.value(item, within(place, key))]));
  }

  #text(text: string, place: Place): Json {
    const parts = (this.#unit.parsed(place, () => parseTemplate(text)) ?? []).map((part) => {
      if (typeof part === "string") return part;
      const argument = "ref" in part ? this.#argument(part.ref, place) : undefined;
      return argument === undefined ? `\${{ ${printExpr(this.#expr(part, place))} }}` : argument;
    });
    if (parts.length === 1) return parts[0] ?? null;
    if (parts.some((part) => typeof part === "object")) {
      this.#unit.diagnostics.add("macro", place, "A list, a map or an empty value cannot stand inside text.");
    }
    return parts.join("");
  }

  #expr(expr: Expr, place: Place): Expr {
    if ("fn" in expr) return { fn: expr.fn, args: expr.args.map((arg) => this.#expr(arg, place)) };
    if ("lit" in expr) return expr;
    const [root, name = "", ...rest] = expr.ref.split(".");
    if (root === "steps") return { ref: [root, this.#fullIds.get(name) ?? name, ...rest].join(".") };
    const argument = this.#argument(expr.ref, place);
    return argument === undefined ? expr : this.#unit.expr(argument, this.#site);
  }

  /** The value behind `macro.x` or `macro.x.y`; undefined for any other reference. */
  #argument(ref: string, place: Place): Json | undefined {
    const [root, ...path] = ref.split(".");
    if (root !== "macro") return undefined;
    let value: Json = this.#args;
    for (const key of path) {
      const member = this.#member(value, key);
      if (member === undefined) {
        const known = isJsonObject(value) ? Object.keys(value) : [];
        this.#unit.diagnostics.add("macro", place, `${ref} has no value.`, { near: ref, unknown: [key, known] });
        return null;
      }
      value = member;
    }
    return charge(this.#unit, value, 0, this.#site) ? value : null;
  }

  #member(value: Json, key: string): Json | undefined {
    if (typeof value === "object") return Object.entries(value ?? {}).find(([name]) => name === key)?.[1];
    const expr = this.#unit.expr(value, this.#site);
    const member = "ref" in expr ? { ref: `${expr.ref}.${key}` } : new Map(membersOf(expr)).get(key);
    return member && `\${{ ${printExpr(member)} }}`;
  }
}
