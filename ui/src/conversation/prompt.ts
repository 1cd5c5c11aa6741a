import type { AgentEnvelope, PayloadOf } from "../../../src/log/agent/events.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../src/log/json/value.ts";

type Base = { settings?: number; messages?: number; keep?: number };

/** A recorded request holds only what was new in it, and names the earlier requests that hold the rest. */
export function recordedPrompt(log: AgentEnvelope[], position: number): Json | undefined {
  const recordAt = (at: number): { body: JsonObject; base: Base } => {
    const { request_body, request_base } = log[at]?.event.payload as PayloadOf<"ModelCallRequested">;
    return { body: isJsonObject(request_body) ? request_body : {}, base: (request_base ?? {}) as Base };
  };
  const { request_body, request_base } = log[position]?.event.payload as PayloadOf<"ModelCallRequested">;
  if (request_base === undefined) return request_body;

  const chain = [recordAt(position)];
  for (
    let at = position, from = chain[0]?.base.messages;
    from !== undefined && from < at;
    from = chain.at(-1)?.base.messages
  ) {
    chain.push(recordAt(from));
    at = from;
  }
  const messages: Json[] = [];
  for (const { body, base } of chain.toReversed()) {
    messages.splice(base.keep ?? 0, Infinity, ...(body.messages as Json[]));
  }
  return { ...recordAt((request_base as Base).settings ?? position).body, messages };
}
