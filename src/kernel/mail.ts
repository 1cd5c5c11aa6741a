import type { Json } from "../log/json/value.ts";
import type { NewMail, StoredMail } from "../store/rows.ts";
import type { RunResult } from "./vocabulary.ts";

/** Values are in wire form. */
export type Message =
  | { type: "answer"; request: string; answer: Json; actor?: string }
  | { type: "deadline"; request: string }
  | { type: "signal"; name: string; value: Json }
  | { type: "child"; childId: string; result: RunResult }
  | { type: "cancel"; reason?: string; actor?: string }
  | { type: "abandon"; reason?: string }
  /** Asks for a pause at the next safe point. */
  | { type: "stop" }
  /** Says only that the run should look around. */
  | { type: "wake" };

export type Mail = Message & { id: number; atMs: number };

/** An answer and a deadline for one request share a key, so the store lets exactly one of them in. */
export function decisionKey(requestId: string): string {
  return `decision:${requestId}`;
}

function keyOf(message: Message): string | null {
  if (message.type === "answer" || message.type === "deadline") return decisionKey(message.request);
  // A second cancel or abandon changes nothing, but one that follows a reopened run must still get in.
  return null;
}

export function newMail(runId: string, message: Message, atMs: number, key = keyOf(message)): NewMail {
  return { runId, key, body: JSON.stringify({ atMs, ...message }) };
}

export function readMail({ id, body }: StoredMail): Mail {
  const mail: Mail = JSON.parse(body);
  mail.id = id;
  return mail;
}
