import { describeError, type KeelsonError } from "../log/errors.ts";
import { hashJson } from "../log/json/canonical.ts";
import { parseExact } from "../log/json/exact.ts";
import { stringifyExact } from "../log/json/write.ts";
import { parseYaml } from "../tools/yaml.ts";
import { type GraphDocument, normalize } from "./document.ts";
import type { GraphProblem } from "./problem.ts";
import { type GraphSummary, invalidGraph, validateGraph } from "./validate.ts";

const MAX_JSON_BYTES = 8 * 1024 * 1024;

/** A valid document and its identity. */
export interface GraphSource {
  readonly document: GraphDocument;
  readonly hash: string;
  /** The normalised document as it is stored. Unlike `document`, it keeps `1.0` apart from `1`, as the hash does. */
  readonly text: string;
  readonly summary: GraphSummary;
  readonly warnings: GraphProblem[];
}

/** Reads YAML if the file is named so, else JSON. Throws `invalid_graph`. */
export function parseGraph(text: string, file: string): GraphSource {
  if (/\.ya?ml$/i.test(file)) return toGraphSource(parseYaml(text, file).value, file);
  const malformed = (message: string): KeelsonError => invalidGraph(file, [{ code: "malformed_document", message }]);
  if (Buffer.byteLength(text) > MAX_JSON_BYTES) throw malformed("It is larger than 8 MiB.");
  let plain: unknown;
  let exact: unknown;
  try {
    [exact, plain] = [parseExact(text), JSON.parse(text)];
  } catch (error) {
    throw malformed(`It is not JSON: ${describeError(error)}`);
  }
  return toGraphSource(plain, file, exact);
}

export function toGraphSource(value: unknown, subject: string, exact: unknown = value): GraphSource {
  const validation = validateGraph(value);
  if (!validation.valid) throw invalidGraph(subject, validation.errors);
  const { document, summary, warnings } = validation;
  const normalized = normalize(exact as GraphDocument);
  return { document, hash: hashJson(normalized), text: stringifyExact(normalized), summary, warnings };
}
