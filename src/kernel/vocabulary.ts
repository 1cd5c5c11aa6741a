import type { Json, JsonObject } from "../log/json/value.ts";
import type { EndedStatus, Status } from "../store/rows.ts";
import type { JsonSchema } from "./json-schema.ts";

/** An event at its place in a log. Positions count from 0, whatever the wire form does. */
export interface Entry<Event> {
  position: number;
  atMs: number;
  event: Event;
}

/** All that the kernel knows about a log format. */
export interface Vocabulary<Event> {
  readonly name: string;
  encode(runId: string, entry: Entry<Event>): string;
  /** For text that `encode` wrote. */
  decode(text: string): Entry<Event>;
  summarizer(): Summarizer<Event>;
}

/** An incremental fold of a log into what lists, inboxes and parents need. */
export interface Summarizer<Event> {
  /** Returns whether `summary(true)` may have changed. It runs for every event, so it must be quick. */
  apply(entry: Entry<Event>): boolean;
  /** With `held` false nobody is running the run, so a write that is still open is in doubt. */
  summary(held: boolean): Summary;
  /** Defined once the log has ended. */
  result(): RunResult | undefined;
  /** Rises when the run gets somewhere. A run that crashes again and again without that is blocked. */
  readonly progress: number;
  /** The events that end this log as abandoned. */
  abandon(reason: string | undefined): Event[];
  /** The events that end a log which has only its first event as cancelled. */
  cancel?(by: { reason?: string; actor?: string }): Event[];
}

export interface Summary {
  /** What the run is when no process holds it. */
  status: Status;
  /** What it waits for, or why it ended as it did. */
  reason?: string;
  requests: Request[];
  verdict?: Verdict;
  tokens: number;
  costUsd: number;
}

export type Verdict = "pass" | "fail" | "unknown";

/** Something that only a person can settle. */
export interface Request {
  /** Unique within its run, and never used again. */
  id: string;
  kind: "question" | "approval" | "budget" | "doubt";
  reason: string;
  /** What an answer must look like. */
  schema: JsonSchema;
  deadlineAtMs?: number;
  /** What the person needs to see: the tool and its input, the budget, the step. */
  details?: JsonObject;
  /** An answer that fits this schema is logged but leaves the request open. */
  deferring?: JsonSchema;
}

/** How a run ended. Values are in wire form. */
export interface RunResult {
  status: EndedStatus;
  output?: Json;
  error?: Json;
  verdict?: Verdict;
}
