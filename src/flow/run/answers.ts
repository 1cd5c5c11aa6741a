import type { Request } from "../../kernel/vocabulary.ts";
import type { FlowPayload, RunPath, SupervisePolicy } from "../../log/flow/events.ts";
import { formatRunPath } from "../../log/flow/run-path.ts";
import { isJsonObject, type Json, type JsonObject } from "../../log/json/value.ts";
import { fromWire } from "../../log/value-codec.ts";

type Asked = FlowPayload<"humanRequested">;

export const ADJUDICATE: RunPath = [
  { kind: "hook", hook: "onResumeDrift", trigger: 1 },
  { kind: "step", stepId: "adjudicate" },
];
export const ADJUDICATIONS = ["adopt", "redo", "abort"];

export function isAdjudication(path: RunPath): boolean {
  const [hook, last] = path.slice(-2);
  return hook?.kind === "hook" && last?.kind === "step" && last.stepId === "adjudicate";
}

/** A flow's question as the inbox lists it. The store checks answers against its schema. */
export function toRequest(path: RunPath, asked: Asked, supervise: SupervisePolicy | null): Request {
  const { requestId: id, prompt: reason, purpose, mode, presents, decisions, deadlineAtMs } = asked;
  const details = {
    step: formatRunPath(path),
    presents,
    ...(mode && { mode }),
    ...(decisions && { decisions }),
    ...(supervise && { supervise }),
  };
  if (isAdjudication(path)) return { id, kind: "doubt", reason, schema: ADJUDICATION_SCHEMA, details };
  if (purpose === "step") return { id, kind: "question", reason, schema: answerSchema(asked), deadlineAtMs, details };
  const schema = answerWith("decision", { enum: ["proceed", "abort", "suspend"] });
  return { id, kind: "approval", reason, schema, deferring: answerWith("decision", { const: "suspend" }), details };
}

function answerWith(key: string, schema: Json): JsonObject {
  const properties = { [key]: schema, note: { type: "string" } };
  return { type: "object", properties, required: [key], additionalProperties: false };
}

function answerSchema({ mode, decisions, outputSchema = true }: Asked): JsonObject {
  if (mode === "judge") return answerWith("status", { enum: decisions ?? ["pass", "fail", "unknown"] });
  if (mode !== "provideInput") return answerWith("decision", { enum: decisions ?? ["done", "cannotRepair"] });
  // An id of its own keeps the schema's references pointing inside it.
  const hasReferences = isJsonObject(outputSchema) && JSON.stringify(outputSchema).includes('"$ref"');
  return answerWith("input", hasReferences ? { $id: "urn:keelson:input", ...outputSchema } : outputSchema);
}

const ADJUDICATION_SCHEMA: JsonObject = {
  anyOf: [
    answerWith("decision", { enum: ADJUDICATIONS }),
    answerWith("output", true),
    answerWith("error", true),
    answerWith("retry", { const: true }),
  ],
};

/** `resolve` speaks of an output, an error or a retry; the log speaks of decisions. */
export function toResponse(path: RunPath, wire: Json): JsonObject {
  const answer = plainJson(wire) as JsonObject;
  if (!isAdjudication(path) || "decision" in answer) return answer;
  const { retry, ...rest } = answer;
  return { decision: retry ? "redo" : "adopt", ...rest };
}

/** Flows compute with JSON alone, so a richer value from code is brought down to it. */
export function plainJson(wire: Json): Json {
  return JSON.parse(JSON.stringify(fromWire(wire), (_, value) => simplify(value)) ?? "null");
}

function simplify(value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  if (value instanceof Error) return value.message;
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}
