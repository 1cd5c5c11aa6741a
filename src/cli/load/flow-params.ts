import type { ParamDecl } from "../../flow/ir.ts";
import { isJsonObject, type Json } from "../../log/json/value.ts";
import { parseJson } from "../../providers/parse-json.ts";
import { keyValues, usageError } from "../verb.ts";

/** A flow's input: `--input`, with each `--param` laid over it. */
export function withParams(given: Json | undefined, pairs: string[], declared: readonly ParamDecl[]): Json {
  if (given !== undefined && !isJsonObject(given))
    throw usageError(
      "The input of a flow is an object of its params.",
      `Write --input '{"name":1}', or --param name=1.`,
    );
  const params = Object.entries(keyValues("--param", pairs)).map(([name, text]) => {
    const schema = declared.find((param) => param.name === name)?.schema;
    return [name, readValue(text, isJsonObject(schema) && schema.type === "string")];
  });
  return { ...given, ...Object.fromEntries(params) };
}

/** `order=1017` is text when the param is. */
function readValue(text: string, isText: boolean): Json {
  const value = parseJson(text);
  return value === undefined || (isText && typeof value !== "string") ? text : value;
}
