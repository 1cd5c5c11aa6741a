import {
  boolean,
  f64,
  json,
  listOf,
  nullable,
  number,
  oneOf,
  optional,
  position,
  string,
  stringMap,
  struct,
  type TypeOf,
  time,
  u32,
  u64,
} from "./fields.ts";

const usage = struct({ input_tokens: u32, output_tokens: u32 });
const budget = struct({ kind: oneOf("steps", "tokens", "cost_usd", "wall_time"), limit: f64 });
const unresolvedWrite = struct({ seq: position, tool: string });
const forkOrigin = struct({
  run_id: string,
  through_seq: position,
  from_node: optional(string),
  graph_hash: optional(string),
  acknowledged_writes: listOf(position),
});
const head = { input: json, labels: optional(stringMap), forked_from: optional(forkOrigin) };
/** What a model call that gave no answer is charged. */
const spend = { usage: optional(usage), cost_usd: optional(f64), estimated: optional(boolean) };

/**
 * Every kind of event, with its fields in wire order. The types and the codec both come from this table.
 * A new field goes last and is optional, so that older logs and readers stay valid.
 */
export const PAYLOADS = {
  RunStarted: struct({ agent_def_hash: string, ...head }),
  ModelCallRequested: struct({
    seq: position,
    request_hash: string,
    request_body: optional(json),
    request_base: optional(json),
  }),
  ModelCallCompleted: struct({
    seq: position,
    response: json,
    usage,
    cost_usd: optional(f64),
    estimated: optional(boolean),
  }),
  ToolCallRequested: struct({
    seq: position,
    tool: string,
    input: json,
    effect: oneOf("read", "idempotent", "write"),
    idempotency_key: nullable(string),
    performed_by: optional(oneOf("server", "client")),
    timeout_ms: optional(number),
    tool_call_id: optional(string),
  }),
  ToolCallCompleted: struct({
    seq: position,
    output: json,
    deduplicated_from: optional(struct({ run_id: string, seq: position })),
    settled_by: optional(string),
  }),
  NowObserved: struct({ now: time }),
  RandomObserved: struct({ value: u64 }),
  Suspended: struct({
    reason: string,
    input_schema: json,
    expires_at: optional(time),
    approval: optional(struct({ tool: string, input: json })),
  }),
  Resumed: struct({ input: json, seq: optional(position), actor: optional(string) }),
  BudgetExceeded: struct({ budget, observed: f64, scope: optional(string), call: optional(position) }),
  RunCompleted: struct({ output: json }),
  RunFailed: struct({ error: string, cause: optional(json) }),
  RunAbandoned: struct({
    reason: optional(string),
    unresolved_write: optional(unresolvedWrite),
    unresolved_writes: optional(listOf(unresolvedWrite)),
  }),

  GraphRunStarted: struct({ graph_hash: string, ...head }),
  NodeEntered: struct({ node: string }),
  NodeExited: struct({ node: string }),
  NodeSkipped: struct({ node: string, reason: string }),
  BranchTaken: struct({ node: string, case: string }),
  MapFannedOut: struct({ node: string, items: json, body_hash: optional(string) }),
  MapIterationStarted: struct({ node: string, index: position, child_run: string }),
  MapIterationJoined: struct({ node: string, index: position, result: optional(json) }),
  FoldIterationStarted: struct({ node: string, index: position }),
  FoldIterationJoined: struct({ node: string, index: position }),
  FoldConverged: struct({ node: string, winner_index: position, reason: string }),

  // Keelson's own kinds. A `seq` names the event that is being answered or continued.
  ModelCallFailed: struct({ seq: position, error: json, ...spend }),
  AttemptFailed: struct({ seq: position, attempt: position, error: json, retry_at: optional(time), ...spend }),
  AttemptStarted: struct({ seq: position, attempt: position, actor: optional(string) }),
  CallInDoubt: struct({ seq: position, reason: string, probe_at: optional(time), error: optional(json) }),
  CallWaiting: struct({ seq: position, holder: string }),
  TimerStarted: struct({ until: time }),
  TimerFired: struct({ seq: position }),
  SignalAwaited: struct({ name: string, until: optional(time) }),
  SignalReceived: struct({ name: string, value: json }),
  ChildStarted: struct({ child_run: string, definition: string, input_hash: string, tool_call_id: optional(string) }),
  ChildEnded: struct({ seq: position, result: json }),
  CancelRequested: struct({ reason: optional(string), actor: optional(string) }),
  RunCancelled: struct({ reason: optional(string) }),
  Patched: struct({ name: string }),
  DefinitionAdopted: struct({ agent_def_hash: string }),
  ValueRecorded: struct({ name: string, value: json }),
};

export type AgentEventKind = keyof typeof PAYLOADS;
export type PayloadOf<Kind extends AgentEventKind> = TypeOf<(typeof PAYLOADS)[Kind]>;
export type EventOf<Kind extends AgentEventKind> = { [K in Kind]: { kind: K; payload: PayloadOf<K> } }[Kind];
export type AgentEvent = EventOf<AgentEventKind>;
export type TokenUsage = TypeOf<typeof usage>;
export type BudgetLimit = TypeOf<typeof budget>;
export type ForkOrigin = TypeOf<typeof forkOrigin>;

export interface AgentEnvelope {
  run_id: string;
  seq: number;
  schema_version: number;
  recorded_at: string;
  event: AgentEvent;
}

export const AGENT_SCHEMA_VERSION = 1;

export function isHeadEvent(event: AgentEvent): event is EventOf<"RunStarted" | "GraphRunStarted"> {
  return event.kind === "RunStarted" || event.kind === "GraphRunStarted";
}

export function isTerminalEvent(
  event: AgentEvent,
): event is EventOf<"RunCompleted" | "RunFailed" | "RunAbandoned" | "RunCancelled"> {
  const { kind } = event;
  return kind === "RunCompleted" || kind === "RunFailed" || kind === "RunAbandoned" || kind === "RunCancelled";
}
