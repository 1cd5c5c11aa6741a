import type { LanguageModelV4GenerateResult } from "@ai-sdk/provider";
import type { PayloadOf } from "../log/agent/events.ts";
import { isJsonObject, type Json } from "../log/json/value.ts";
import { fromWire, toWire } from "../log/value-codec.ts";

export type Reply = LanguageModelV4GenerateResult;

/** A reply as the log holds it. The request, headers and raw body stay out: they repeat it, or may hold secrets. */
export function encodeReply({ request: _request, response, warnings, ...reply }: Reply): Json {
  const { id, modelId, timestamp } = response ?? {};
  const named = withoutUndefined({ id, modelId, timestamp: timestamp?.toJSON() }) as object;
  return toWire(
    withoutUndefined({
      ...reply,
      response: Object.keys(named).length > 0 ? named : undefined,
      warnings: warnings?.length > 0 ? warnings : undefined,
    }),
  );
}

export function decodeReply({ response: logged }: PayloadOf<"ModelCallCompleted">): Reply {
  const reply = fromWire(logged) as Omit<Reply, "warnings"> & Partial<Reply>;
  const { timestamp, ...response } = reply.response ?? {};
  return { warnings: [], ...reply, response: { ...response, ...(timestamp && { timestamp: new Date(timestamp) }) } };
}

function withoutUndefined(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutUndefined);
  if (!isJsonObject(value) || Object.getPrototypeOf(value) !== Object.prototype) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutUndefined(item)]));
}
