import type { Vocabulary } from "../kernel/vocabulary.ts";
import { decodeOwnAgentEnvelope, encodeOwnAgentEnvelope } from "../log/agent/codec.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { formatTime, timeToMs } from "../log/agent/time.ts";
import { AgentSummarizer } from "./summarizer.ts";

let last = { atMs: 0, text: formatTime(0) };
let lastRead = last;
let second = { atMs: 0, text: last.text.slice(0, -1) };

/** Many events share a millisecond and more share a second, and formatting a date costs as much as an envelope. */
function timeOf(atMs: number): string {
  if (atMs === last.atMs) return last.text;
  const secondAtMs = Math.floor(atMs / 1000) * 1000;
  if (secondAtMs !== second.atMs) second = { atMs: secondAtMs, text: formatTime(secondAtMs).slice(0, -1) };
  // A number prints with no trailing zeros, as the format wants: "0.25" gives ".25", and "0" nothing.
  const fraction = String(Math.floor(atMs - secondAtMs) / 1000).slice(1);
  last = { atMs, text: `${second.text}${fraction}Z` };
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
