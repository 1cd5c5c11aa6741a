import type { Vocabulary } from "../kernel/vocabulary.ts";
import { decodeOwnAgentEnvelope, encodeAgentEnvelope } from "../log/agent/codec.ts";
import { AGENT_SCHEMA_VERSION, type AgentEvent } from "../log/agent/events.ts";
import { formatTime, timeToMs } from "../log/agent/time.ts";
import { AgentSummarizer } from "./summarizer.ts";

let last = { atMs: 0, text: formatTime(0) };
let lastRead = last;

/** Many events share a millisecond, and formatting a time costs as much as the rest of an envelope. */
function timeOf(atMs: number): string {
  if (atMs !== last.atMs) last = { atMs, text: formatTime(atMs) };
  return last.text;
}

function msOf(text: string): number {
  if (text !== lastRead.text) lastRead = { atMs: timeToMs(text), text };
  return lastRead.atMs;
}

export const agentVocabulary: Vocabulary<AgentEvent> = {
  name: "agent",
  encode: (run_id, { position, atMs, event }) =>
    encodeAgentEnvelope({
      run_id,
      seq: position,
      schema_version: AGENT_SCHEMA_VERSION,
      recorded_at: timeOf(atMs),
      event,
    }),
  decode(text) {
    const { seq, recorded_at, event } = decodeOwnAgentEnvelope(text);
    return { position: seq, atMs: msOf(recorded_at), event };
  },
  summarizer: () => new AgentSummarizer(),
};
