import { timeToMs } from "../log/agent/time.ts";
import type { Json } from "../log/json/value.ts";
import type { AgentEntry } from "./recording.ts";

/** Where an open call stands, as its intent and notes tell it. */
export interface CallState {
  /** `sent`: an attempt may be under way. `doubt`: a write's attempt is over, to an unknown end. */
  phase: "sent" | "doubt" | "unsent";
  /** Counts from 1. When `unsent`, it is the attempt to come. */
  attempt: number;
  /** Failed attempts that count against the retry policy. An interrupted one does not. */
  failures: number;
  /** The entry that began the latest attempt. */
  sentAt: { position: number; atMs: number };
  /** The latest note, which says what the call waits for. */
  note?: AgentEntry;
  retryAtMs?: number;
  probeAtMs?: number;
  /** What the attempt in doubt threw, in wire form. */
  error?: Json;
}

export function firstAttempt(intent: AgentEntry): CallState {
  return { phase: "sent", attempt: 1, failures: 0, sentAt: intent };
}

export function applyNote(state: CallState, note: AgentEntry): CallState {
  const { attempt, failures, sentAt } = state;
  const { event } = note;
  const base = { attempt, failures, sentAt, note };
  switch (event.kind) {
    case "AttemptStarted":
      return { ...base, phase: "sent", sentAt: note };
    case "AttemptFailed": {
      const { retry_at } = event.payload;
      const next = { ...base, phase: "unsent" as const, attempt: attempt + 1 };
      return retry_at === undefined ? next : { ...next, failures: failures + 1, retryAtMs: timeToMs(retry_at) };
    }
    case "CallInDoubt": {
      const { probe_at, error } = event.payload;
      return { ...base, phase: "doubt", error, probeAtMs: probe_at === undefined ? undefined : timeToMs(probe_at) };
    }
    default:
      return { ...base, phase: "unsent" };
  }
}
