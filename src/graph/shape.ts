import type { ErrorObject } from "ajv";
import { compileSchema } from "../kernel/json-schema.ts";
import { isJsonObject } from "../log/json/value.ts";
import { nearest } from "../log/suggest.ts";
import type { GraphProblem } from "./problem.ts";
import { GRAPH_SCHEMA } from "./schema.ts";
import { valueAt } from "./values.ts";

const MAX_NESTING = 128;
const MAX_FAULTS_SHOWN = 20;

/** Everything that is wrong with a document's shape, as the one problem `malformed_document`. */
export function shapeProblem(value: unknown): GraphProblem | undefined {
  const code = "malformed_document";
  if (nestsDeeperThan(value, MAX_NESTING)) {
    return { code, message: `The document nests more than ${MAX_NESTING} levels deep.` };
  }
  const validate = compileSchema(GRAPH_SCHEMA);
  if (validate(value)) return undefined;
  const errors = (validate.errors ?? []).filter(({ keyword }) => keyword !== "if");
  const faults = errors.slice(0, MAX_FAULTS_SHOWN).map((error) => describeFault(error, value));
  const more = errors.length > faults.length ? `; and ${errors.length - faults.length} more` : "";
  const message = `${faults.map(({ text }) => text).join("; ")}${more}.`;
  return { code, message, ...faults[0]?.place };
}

function describeFault(
  error: ErrorObject,
  document: unknown,
): { text: string; place: { path: string; node?: string } } {
  const path = pointerToPath(error.instancePath);
  const id = valueAt(document, [...path.slice(0, path.lastIndexOf("nodes") + 2), "payload", "id"]);
  const place = { path: path.join("."), ...(typeof id === "string" && { node: id }) };
  const subject = `${place.path || "the document"}${place.node ? ` (node ${JSON.stringify(place.node)})` : ""}`;
  return { text: `${subject} ${describeRule(error, valueAt(document, path))}`, place };
}

function describeRule({ keyword, params, message }: ErrorObject, found: unknown): string {
  if (keyword === "additionalProperties") {
    const meant = nearest(params.additionalProperty, knownKeys(GRAPH_SCHEMA));
    const guess = meant === undefined || meant === params.additionalProperty ? "" : ` (did you mean "${meant}"?)`;
    return `has the unknown key ${JSON.stringify(params.additionalProperty)}${guess}`;
  }
  const rule = keyword === "enum" ? `must be one of ${params.allowedValues.filter(Boolean).join(", ")}` : message;
  if (typeof found === "string") return `${rule}, not the text ${JSON.stringify(found.slice(0, 80))}`;
  return typeof found === "object" ? `${rule}` : `${rule}, not ${String(found)}`;
}

function knownKeys(schema: unknown): string[] {
  if (typeof schema !== "object" || schema === null) return [];
  const own = isJsonObject(schema) && isJsonObject(schema.properties) ? Object.keys(schema.properties) : [];
  return [...own, ...Object.values(schema).flatMap(knownKeys)];
}

function pointerToPath(pointer: string): (string | number)[] {
  const segments = pointer.split("/").slice(1);
  return segments.map((segment) => (/^\d+$/.test(segment) ? Number(segment) : segment));
}

function nestsDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => nestsDeeperThan(inner, levels - 1));
}
