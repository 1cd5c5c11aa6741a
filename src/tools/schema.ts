import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { type JsonSchema, schemaViolations } from "../kernel/json-schema.ts";
import type { JsonObject } from "../log/json/value.ts";

/** A Standard Schema (zod, valibot, arktype) or a JSON Schema. */
export type Schema<Input = unknown, Output = Input> = StandardSchemaV1<Input, Output> | PlainSchema;
type PlainSchema = { readonly [keyword: string]: unknown; readonly "~standard"?: undefined };

export type Checked<Value> = { value: Value; violations?: undefined } | { violations: string[] };

function isStandard<Input, Output>(schema: Schema<Input, Output>): schema is StandardSchemaV1<Input, Output> {
  return schema["~standard"] !== undefined;
}

/** Stays synchronous unless the schema itself is not. */
export function check<Output>(
  schema: Schema<unknown, Output> | undefined,
  value: unknown,
): Checked<Output> | Promise<Checked<Output>> {
  if (schema === undefined || !isStandard(schema)) {
    const violations = schema === undefined ? [] : schemaViolations(schema as JsonSchema, value);
    return violations.length > 0 ? { violations } : { value: value as Output };
  }
  const result = schema["~standard"].validate(value);
  return result instanceof Promise ? result.then(toChecked) : toChecked(result);
}

function toChecked<Output>(result: StandardSchemaV1.Result<Output>): Checked<Output> {
  if (!result.issues) return { value: result.value };
  return {
    violations: result.issues.map(({ path = [], message }) => {
      const place = path.map((part) => String(typeof part === "object" ? part.key : part)).join(".");
      return place === "" ? message : `${place}: ${message}`;
    }),
  };
}

const converted = new WeakMap<object, JsonObject>();

/** What the schema accepts, as far as JSON Schema can say it. A schema that cannot describe itself accepts anything. */
export function toJsonSchema(schema: Schema | undefined): JsonObject {
  if (schema === undefined) return {};
  if (!isStandard(schema)) return schema as JsonObject;
  let json = converted.get(schema);
  if (json === undefined) {
    const { jsonSchema } = schema["~standard"] as Partial<StandardJSONSchemaV1.Props>;
    const described = jsonSchema?.input({ target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } });
    json = JSON.parse(JSON.stringify(described ?? {})) as JsonObject;
    converted.set(schema, json);
  }
  return json;
}
