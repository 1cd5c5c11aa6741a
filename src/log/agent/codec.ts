import { describeError, KeelsonError } from "../errors.ts";
import { type ExactJson, isExactObject, parseExact } from "../json/exact.ts";
import { AGENT_SCHEMA_VERSION, type AgentEnvelope, type AgentEvent, type AgentEventKind, PAYLOADS } from "./events.ts";
import { type Field, position, string, struct, time, wrongField } from "./fields.ts";

const event: Field<AgentEvent> = {
  write: ({ kind, payload }) => `{"kind":"${kind}","payload":${(PAYLOADS[kind] as Field<unknown>).write(payload)}}`,
  read(value, path) {
    if (!isExactObject(value)) throw wrongField(path, "an object", value);
    const { kind, payload } = value;
    if (!isKind(kind)) throw wrongField(`${path}.kind`, "a kind of event that this version knows", kind);
    return { kind, payload: PAYLOADS[kind].read(payload, `${path}.payload`) } as AgentEvent;
  },
};

const envelope: Field<AgentEnvelope> = struct({
  run_id: string,
  seq: position,
  schema_version: position,
  recorded_at: time,
  event,
});

export function encodeAgentEnvelope(value: AgentEnvelope): string {
  return envelope.write(value);
}

/** The same text as `encodeAgentEnvelope` gives, for an envelope of ours, in which only the id needs escaping. */
export function encodeOwnAgentEnvelope(runId: string, seq: number, recordedAt: string, value: AgentEvent): string {
  const opening = `{"run_id":${JSON.stringify(runId)},"seq":${seq},"schema_version":${AGENT_SCHEMA_VERSION}`;
  return `${opening},"recorded_at":"${recordedAt}","event":${event.write(value)}}`;
}

export function encodeAgentEvent(value: AgentEvent): string {
  return event.write(value);
}

/** Checks every field and keeps every digit. Throws `malformed_log`. */
export function decodeAgentEnvelope(text: string): AgentEnvelope {
  return envelope.read(parse(text), "");
}

export function decodeAgentEvent(text: string): AgentEvent {
  return event.read(parse(text), "event");
}

/** For text that `encodeAgentEnvelope` wrote: nothing is checked, and only random bits are too wide for a number. */
export function decodeOwnAgentEnvelope(text: string): AgentEnvelope {
  const value: AgentEnvelope = JSON.parse(text);
  return value.event.kind === "RandomObserved" ? decodeAgentEnvelope(text) : value;
}

function isKind(kind: unknown): kind is AgentEventKind {
  return typeof kind === "string" && Object.hasOwn(PAYLOADS, kind);
}

function parse(text: string): ExactJson {
  try {
    return parseExact(text);
  } catch (error) {
    throw new KeelsonError("malformed_log", { message: `The JSON cannot be read: ${describeError(error)}.` });
  }
}
