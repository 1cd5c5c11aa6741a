import { isKeelsonError, KeelsonError } from "../log/errors.ts";
import type { ErrorBody } from "./wire.ts";

/** The first match wins. Any other KeelsonError says that the run is in no state for the request: 409. */
const STATUS_BY_CODE: [RegExp, number][] = [
  [/^(invalid_fork_|invalid_run$)/, 409],
  [/^(bad_request|unserializable)$|^invalid_/, 400],
  [/^unauthorized$/, 401],
  [/^forbidden_/, 403],
  [/^(not_found$|unknown_)/, 404],
  [/^method_not_allowed$/, 405],
  [/^body_too_large$/, 413],
  [/^unsupported_media_type$/, 415],
  [/^(engine_closed|store_closed|store_unavailable)$/, 503],
  [/^(internal$|chain_broken$|store_|codec_)/, 500],
];

/** What a caller is told of an error. One that is not ours may hold anything, so only `report` hears of it. */
export function describeFailure(error: unknown, report: (error: unknown) => void): ErrorBody & { status: number } {
  const { code, message, hint, details } = isKeelsonError(error) ? error : internalError();
  const status = STATUS_BY_CODE.find(([codes]) => codes.test(code))?.[1] ?? 409;
  if (status === 500) report(error);
  return { status, error: { code, message, hint, details } };
}

export function badRequest(message: string, hint: string): KeelsonError {
  return new KeelsonError("bad_request", { message, hint });
}

export function invalidOption(message: string, hint: string): KeelsonError {
  return new KeelsonError("invalid_option", { message, hint });
}

function internalError(): KeelsonError {
  return new KeelsonError("internal", {
    message: "The server met an error that it did not expect.",
    hint: "The server's log has the cause. What was recorded is safe.",
  });
}
