import type { AgentEnvelope } from "../../../src/log/agent/events.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../src/log/json/value.ts";

/** `settings` and `messages` are the positions of the earlier requests that hold the rest. */
type Recorded = { body: JsonObject; base: { settings?: number; messages?: number; keep?: number } };

/** The whole request of a model call, if it was recorded. The log holds only what was new in it. */
export function recordedPrompt(log: AgentEnvelope[], position: number): JsonObject | undefined {
  const own = recordedAt(log, position);
  if (own === undefined) return undefined;
  const chain: Recorded[] = [];
  // Only ever going back ends the walk, whatever an imported log says.
  for (let at = position, link: Recorded | undefined = own; link; ) {
    chain.push(link);
    const from: number = link.base.messages ?? at;
    link = from < at ? recordedAt(log, from) : undefined;
    at = from;
  }
  const messages: Json[] = [];
  for (const { body, base } of chain.toReversed()) {
    messages.splice(base.keep ?? 0, Infinity, ...(Array.isArray(body.messages) ? body.messages : []));
  }
  return { ...recordedAt(log, own.base.settings ?? position)?.body, messages };
}

function recordedAt(log: AgentEnvelope[], position: number): Recorded | undefined {
  const event = log[position]?.event;
  if (event?.kind !== "ModelCallRequested" || !isJsonObject(event.payload.request_body)) return undefined;
  return { body: event.payload.request_body, base: (event.payload.request_base ?? {}) as Recorded["base"] };
}
