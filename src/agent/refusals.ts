import type { Runtime } from "../workflow/runtime.ts";
import { record } from "../workflow/values.ts";

// What a model is told about arguments that do not fit comes from schemas in code, which a deploy may change. It is
// recorded, so that the requests after it stay the same in every replay.

export function refuse(runtime: Runtime, toolCallId: string, why: string): string {
  return String(record(runtime, `refusal of ${toolCallId}`, why));
}

export function recordedRefusal(runtime: Runtime, toolCallId: string): string | undefined {
  const next = runtime.peek();
  const wasRefused = next?.kind === "ValueRecorded" && next.payload.name === `refusal of ${toolCallId}`;
  return wasRefused ? refuse(runtime, toolCallId, "") : undefined;
}
