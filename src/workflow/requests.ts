import type { JsonSchema } from "../kernel/json-schema.ts";
import type { Request } from "../kernel/vocabulary.ts";
import type { AgentEvent, EventOf } from "../log/agent/events.ts";
import { timeToMs } from "../log/agent/time.ts";
import type { JsonObject } from "../log/json/value.ts";
import type { CallState } from "./call-state.ts";

// What the agent log asks of people. An id holds a position in the log, so it is stable and never used again.

export function requestId(event: AgentEvent, position: number): string {
  if (event.kind === "BudgetExceeded") return `budget-${position}`;
  return event.kind === "Suspended" && event.payload.approval ? `approval-${position}` : `question-${position}`;
}

/** `position` is that of the attempt, so that a write that is in doubt again needs a new answer. */
export function doubtId(position: number): string {
  return `doubt-${position}`;
}

const WHOLE = { type: "integer", minimum: 0 };
const AMOUNT = { type: "number", minimum: 0 };
const EXTENSION_SCHEMA: JsonObject = {
  type: "object",
  properties: {
    extend: {
      type: "object",
      properties: { steps: WHOLE, tokens: WHOLE, cost_usd: AMOUNT, wall_time_seconds: AMOUNT },
      additionalProperties: false,
    },
  },
  additionalProperties: false,
};

const RESOLUTION_SCHEMA: JsonObject = {
  type: "object",
  properties: {
    output: { description: "It happened, with this result." },
    error: { description: "It failed, with this error." },
    retry: { const: true, description: "It did not happen: send it again." },
  },
  additionalProperties: false,
  minProperties: 1,
  maxProperties: 1,
};

export function approvalSchema(inputSchema: JsonObject): JsonObject {
  const { $schema, ...input } = inputSchema;
  // An id of its own keeps the references inside the tool's schema pointing at that schema.
  if (JSON.stringify(input).includes('"$ref"')) input.$id ??= "urn:keelson:input";
  return {
    ...($schema !== undefined && { $schema }),
    type: "object",
    properties: { approved: { type: "boolean" }, input, reason: { type: "string" } },
    required: ["approved"],
    additionalProperties: false,
  };
}

export function requestFor(event: EventOf<"Suspended" | "BudgetExceeded">, position: number): Request {
  const id = requestId(event, position);
  if (event.kind === "BudgetExceeded") {
    const { budget, observed, scope } = event.payload;
    const details = { budget: budget.kind, limit: Number(budget.limit), observed: Number(observed) };
    const amount = +details.observed.toFixed(6);
    const reason = scope
      ? `The next model call could bring ${budget.kind} to ${amount}, over the run tree's budget of ${details.limit}.`
      : `The ${budget.kind} budget of ${details.limit} is used up (${amount}).`;
    return { id, kind: "budget", reason, schema: EXTENSION_SCHEMA, details: { ...details, ...(scope && { scope }) } };
  }
  const { reason, input_schema, expires_at, approval } = event.payload;
  return {
    id,
    kind: approval ? "approval" : "question",
    reason,
    schema: input_schema as JsonSchema,
    ...(expires_at !== undefined && { deadlineAtMs: timeToMs(expires_at) }),
    ...(approval && { details: approval }),
  };
}

export interface OpenWrite {
  intent: EventOf<"ToolCallRequested">;
  state: CallState;
  /** How many calls and children came before it. With the run's id, that is the `call.id` which its tool was given. */
  place: number;
}

export function doubtFor({ intent: { payload: intent }, state, place }: OpenWrite, why: string): Request {
  return {
    id: doubtId(state.sentAt.position),
    kind: "doubt",
    reason: `The write ${intent.tool} may or may not have happened: ${why}`,
    schema: RESOLUTION_SCHEMA,
    details: { tool: intent.tool, input: intent.input, seq: intent.seq, place },
  };
}
