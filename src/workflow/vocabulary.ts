import type { Vocabulary } from "../kernel/vocabulary.ts";
import { decodeOwnAgentEnvelope, encodeOwnAgentEnvelope } from "../log/agent/codec.ts";
import type { AgentEvent } from "../log/agent/events.ts";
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
  encode: (runId, { position, atMs, event }) => encodeOwnAgentEnvelope(runId, position, timeOf(atMs), event),
  decode(text) {
    const { seq, recorded_at, event } = decodeOwnAgentEnvelope(text);
    return { position: seq, atMs: msOf(recorded_at), event };
  },
  summarizer: () => new AgentSummarizer(),
};
