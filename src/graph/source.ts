import { hashJson } from "../log/json/canonical.ts";
import { stringifyExact } from "../log/json/write.ts";
import { type GraphDocument, normalize } from "./document.ts";
import type { GraphProblem } from "./problem.ts";
import { type GraphSummary, invalidGraph, validateGraph } from "./validate.ts";

/** A valid document and its identity. */
export interface GraphSource {
  readonly document: GraphDocument;
  readonly hash: string;
  /** The normalised document as it is stored. Unlike `document`, it keeps `1.0` apart from `1`, as the hash does. */
  readonly text: string;
  readonly summary: GraphSummary;
  readonly warnings: GraphProblem[];
}

export function toGraphSource(value: unknown, subject: string, exact: unknown = value): GraphSource {
  const validation = validateGraph(value);
  if (!validation.valid) throw invalidGraph(subject, validation.errors);
  const { document, summary, warnings } = validation;
  const normalized = normalize(exact as GraphDocument);
  return { document, hash: hashJson(normalized), text: stringifyExact(normalized), summary, warnings };
}
