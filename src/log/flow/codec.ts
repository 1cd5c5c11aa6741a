import type { z } from "zod";
import { describeError, KeelsonError } from "../errors.ts";
import { parseExact } from "../json/exact.ts";
import { splitJsonRecords } from "../json/split.ts";
import { stringifyExact } from "../json/write.ts";
import { CheckpointFold } from "./checkpoint.ts";
import type { FlowEvent, FlowPayload } from "./events.ts";
import { eventShape, payloadShape } from "./schema.ts";

/** Checks every field, refuses unknown keys, and keeps key order, nulls and every digit. Throws `malformed_log`. */
export function decodeFlowEvent(text: string): FlowEvent {
  return decode(text, eventShape, "The event");
}

export function decodeFlowPayload(text: string): FlowPayload {
  return decode(text, payloadShape, "The payload");
}

/** Gives back the text that was decoded, less its white space. */
export function encodeFlowEvent(event: FlowEvent | FlowPayload): string {
  return stringifyExact(event);
}

/** Reads one run from a JSON array or JSON Lines; `text` is each event's own bytes. Throws `malformed_log`. */
export function readFlowLog(source: string): { text: string; event: FlowEvent }[] {
  const fold = new CheckpointFold();
  return splitJsonRecords(source).map(({ text, line }) => {
    const event = decode(text, eventShape, `The event on line ${line}`);
    fold.apply(event);
    return { text, event };
  });
}

function decode<T>(text: string, shape: z.ZodType<T>, subject: string): T {
  try {
    const [issue] = shape.safeParse(JSON.parse(text)).error?.issues ?? [];
    if (issue) throw new Error([issue.path.join("."), issue.message].filter(Boolean).join(": "));
    return parseExact(text) as T;
  } catch (error) {
    throw new KeelsonError("malformed_log", {
      message: `${subject} is not valid: ${describeError(error)}.`,
      hint: "Export the run again from the store that holds it. A field this version does not know needs a newer one.",
    });
  }
}
