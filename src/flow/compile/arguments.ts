import type { ErrorObject } from "ajv";
import { compileSchema } from "../../kernel/json-schema.ts";
import { isKeelsonError } from "../../log/errors.ts";
import type { Json, JsonObject } from "../../log/json/value.ts";
import { membersOf } from "../expression/parse.ts";
import type { Expr } from "../ir.ts";
import { type Advice, type Place, within } from "./diagnostics.ts";
import type { ExpressionChecker } from "./expressions.ts";
import { quotingHint } from "./shape.ts";
import { ANY, canBe, declaredMembers, describeType, memberType, typesOf } from "./static-type.ts";

export interface Fault {
  place: Place;
  message: string;
  advice?: Advice;
}

/** A part of a value that is known only when the flow runs. */
interface Hole {
  path: string[];
  expr: Expr;
}

/** Whether one of these passes depends on everything below it. */
const WHOLE_VALUE_KEYWORDS = ["anyOf", "oneOf", "not", "if", "contains", "const", "enum", "uniqueItems"];

/**
 * The ways in which a value is sure to break a schema. What is written out is validated in full; what an expression
 * will give is held to its type. `owner` names what takes the value.
 */
export function findFaults(
  value: Expr,
  schema: JsonObject,
  owner: string,
  place: Place,
  checker: ExpressionChecker,
): Fault[] {
  const holes: Hole[] = [];
  const sample = sampleOf(value, [], holes);
  const errors = holes[0]?.path.length === 0 ? [] : violations(schema, sample);
  const undecided = [
    ...holes.map(({ path }) => path),
    ...errors
      .filter(({ error }) => WHOLE_VALUE_KEYWORDS.includes(error.keyword))
      .map(({ path }) => path)
      .filter((path) => holes.some((hole) => startsWith(hole.path, path))),
  ];
  const certain = errors.filter(({ path }) => !undecided.some((prefix) => startsWith(path, prefix)));
  const faults = fewest(certain).map(({ error, path }) => describe(error, path, { schema, sample, owner, place }));
  for (const { path, expr } of holes) {
    const [wanted, found] = [typeAt(schema, path), checker.typeOf(expr)];
    if (canBe(found, typesOf(wanted))) continue;
    const message = `${subject(path, owner)} must be ${describeType(wanted)}, not ${describeType(found)}.`;
    faults.push({ place: within(place, ...path), message });
  }
  return faults;
}

function sampleOf(expr: Expr, path: string[], holes: Hole[]): Json {
  if ("lit" in expr) return expr.lit;
  const members = membersOf(expr)?.map(([key, item]) => [key, sampleOf(item, [...path, key], holes)] as const);
  if (members === undefined) holes.push({ path, expr });
  if (members === undefined) return null;
  return "fn" in expr && expr.fn === "array" ? members.map(([, item]) => item) : Object.fromEntries(members);
}

type Violation = { error: ErrorObject; path: string[] };

function violations(schema: JsonObject, sample: Json): Violation[] {
  try {
    const validate = compileSchema(schema);
    const toKey = (token: string): string => token.replaceAll("~1", "/").replaceAll("~0", "~");
    const errors = validate(sample) ? [] : (validate.errors ?? []);
    return errors.map((error) => ({ error, path: error.instancePath.split("/").slice(1).map(toKey) }));
  } catch (error) {
    // A provider's unusable schema is not the flow's fault, and the target still checks what it is sent.
    if (isKeelsonError(error, "invalid_schema")) return [];
    throw error;
  }
}

/** One complaint for each place, and none about what is missing beside a key that is probably it, mistyped. */
function fewest(found: Violation[]): Violation[] {
  const mistyped = found
    .filter(({ error }) => error.keyword === "additionalProperties")
    .map(({ error }) => error.instancePath);
  const kept = found.filter(({ error }) => error.keyword !== "required" || !mistyped.includes(error.instancePath));
  const keyOf = ({ error }: Violation): string =>
    `${error.instancePath} ${error.params.additionalProperty ?? error.params.missingProperty}`;
  return [...new Map(kept.toReversed().map((violation) => [keyOf(violation), violation])).values()];
}

function describe(
  { keyword, params, message }: ErrorObject,
  path: string[],
  { schema, sample, owner, place: top }: { schema: JsonObject; sample: Json; owner: string; place: Place },
): Fault {
  const place = within(top, ...path);
  const name = subject(path, owner);
  const found = path.reduce((value: unknown, key) => (value as JsonObject)[key], sample);
  if (keyword === "additionalProperties") {
    const key: string = params.additionalProperty;
    const advice: Advice = { part: "key", unknown: [key, declaredMembers(typeAt(schema, path))] };
    return { place: within(place, key), message: `${name} takes no "${key}".`, advice };
  }
  if (keyword === "required") return { place, message: `${name} needs "${params.missingProperty}".` };
  if (keyword === "enum") {
    const advice: Advice = { unknown: [String(found), params.allowedValues.map(String)] };
    return { place, message: `${name} cannot be ${JSON.stringify(found)}.`, advice };
  }
  const hint = keyword === "type" ? quotingHint(String(params.type).replace("integer", "int"), found) : undefined;
  return { place, message: `${name} ${message}.`, advice: { hint } };
}

function subject(path: string[], owner: string): string {
  return path.length === 0 ? owner : `"${path.join(".")}" of ${owner}`;
}

function typeAt(schema: JsonObject, path: string[]): JsonObject {
  return path.reduce((type, key) => memberType(type, key) ?? ANY, schema);
}

function startsWith(path: string[], prefix: string[]): boolean {
  return prefix.every((key, index) => path[index] === key);
}
