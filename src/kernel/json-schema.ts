import { createRequire } from "node:module";
import type { Ajv, ErrorObject, ValidateFunction } from "ajv";
import { describeError, KeelsonError } from "../log/errors.ts";
import type { JsonObject } from "../log/json/value.ts";

export type JsonSchema = JsonObject | boolean;

// Loaded on first use and synchronously: most runs never need it, and replay cannot await a module.
const require = createRequire(import.meta.url);
const compiled = new WeakMap<JsonObject, ValidateFunction>();
// A schema read back from a store is a new object each time, and compiling one takes milliseconds.
const recent = new Map<string, ValidateFunction>();
const MOST_RECENT = 200;

/** Every way in which the value breaks the schema; empty when it fits. Drafts 7, 2019-09 and 2020-12. */
export function schemaViolations(schema: JsonSchema, value: unknown): string[] {
  if (typeof schema === "boolean") return schema ? [] : ["no value is allowed"];
  const validate = compileSchema(schema);
  return validate(value) ? [] : [...new Set((validate.errors ?? []).map(describeViolation))];
}

/** Throws `invalid_schema` for a schema that cannot be used. */
export function compileSchema(schema: JsonObject): ValidateFunction {
  let validate = compiled.get(schema);
  if (validate) return validate;
  const { $schema, ...rules } = schema;
  try {
    const text = JSON.stringify(schema);
    validate = recent.get(text) ?? validatorFor(String($schema)).compile(rules);
    if (recent.size >= MOST_RECENT) recent.clear();
    recent.set(text, validate);
  } catch (cause) {
    throw new KeelsonError("invalid_schema", {
      message: `This is not a usable JSON Schema: ${describeError(cause)}`,
      hint: "Correct the schema. Drafts 7, 2019-09 and 2020-12 work; references must point inside it.",
    });
  }
  compiled.set(schema, validate);
  return validate;
}

/** A validator of its own for each schema, so that equal `$id`s never clash and nothing is kept for ever. */
function validatorFor(draft: string): Ajv {
  const module = /draft-0[467]/.test(draft) ? "ajv" : draft.includes("2019-09") ? "ajv/dist/2019" : "ajv/dist/2020";
  const Validator: typeof Ajv = require(module).default;
  const ajv = new Validator({ strict: false, allErrors: true, logger: false, validateSchema: false, meta: false });
  require("ajv-formats").default(ajv);
  return ajv;
}

function describeViolation({ instancePath, message, params }: ErrorObject): string {
  const place = instancePath.slice(1).replaceAll("/", ".") || "the value";
  const named = params.additionalProperty ?? params.allowedValues ?? params.allowedValue;
  return `${place} ${message}${named === undefined ? "" : `: ${JSON.stringify(named)}`}`;
}
