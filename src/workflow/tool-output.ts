import { describeError, KeelsonError } from "../log/errors.ts";
import { isJsonObject, type Json } from "../log/json/value.ts";
import { fromWire } from "../log/value-codec.ts";
import type { Failure } from "./call.ts";

/** A failed call as the log holds it. */
export type LoggedFailure = {
  attempts: number;
  is_error: true;
  kind: Failure["kind"];
  /** The error's message and those of its causes. */
  message: string;
  /** What was thrown, in wire form. */
  error?: Json;
  /** Present when a write certainly did not happen. */
  not_applied?: true;
};

/** `error` is in wire form and already free of secrets. */
export function failureOutput(kind: Failure["kind"], error: Json, attempts: number, notApplied: boolean): Json {
  const failure: LoggedFailure = { attempts, is_error: true, kind, message: describeError(fromWire(error)), error };
  return { __salvor_error: notApplied ? { ...failure, not_applied: true } : failure };
}

/** A tool's own value with this key is escaped by the codec, so only a failure has it. */
export function readFailure(output: Json): LoggedFailure | undefined {
  return isJsonObject(output) ? (output.__salvor_error as LoggedFailure | undefined) : undefined;
}

export function thrownBy({ error, message }: LoggedFailure): unknown {
  return error === undefined ? new KeelsonError("tool_failed", { message }) : fromWire(error);
}
