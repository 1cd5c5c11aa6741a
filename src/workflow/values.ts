import type { AgentEvent, EventOf } from "../log/agent/events.ts";
import { formatTime, timeToMs } from "../log/agent/time.ts";
import type { Json } from "../log/json/value.ts";
import type { Runtime } from "./runtime.ts";

// Requests that are answered at once, from the log if it has them.

/** Logs an event, or checks that it is the one logged, and returns the one that governs. */
export function mark<Event extends AgentEvent>(runtime: Runtime, event: Event): Event {
  return (runtime.command(() => event)?.event ?? event) as Event;
}

export function now(runtime: Runtime): Date {
  const now = formatTime(runtime.view.services.clock.now());
  return new Date(timeToMs(mark(runtime, { kind: "NowObserved", payload: { now } }).payload.now));
}

export function random(runtime: Runtime): bigint {
  const value = runtime.peek() ? 0n : runtime.view.services.random();
  return mark<EventOf<"RandomObserved">>(runtime, { kind: "RandomObserved", payload: { value } }).payload.value;
}

/** `value` counts only the first time; every replay gets that one. */
export function record(runtime: Runtime, name: string, value: Json): Json {
  return mark(runtime, { kind: "ValueRecorded", payload: { name, value } }).payload.value;
}

/** False in a run that had already passed this point without the patch. The answer for a name never changes. */
export function patched(runtime: Runtime, decided: Map<string, boolean>, name: string): boolean {
  let isPatched = decided.get(name);
  if (isPatched === undefined) {
    const next = runtime.peek();
    isPatched = next === undefined || (next.kind === "Patched" && next.payload.name === name);
    if (isPatched) mark(runtime, { kind: "Patched", payload: { name } });
    else runtime.view.met.skippedPatchAt = runtime.recording.nextCommand?.position;
    decided.set(name, isPatched);
  }
  return isPatched;
}
