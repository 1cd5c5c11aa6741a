import { failure } from "../../flow/run/outcome.ts";
import { InDoubt, isNotApplied, leavesDoubt, NotApplied } from "../../kernel/effect-errors.ts";
import { describeError, isKeelsonError, KeelsonError } from "../../log/errors.ts";
import type { ActionOutcome } from "../../log/flow/events.ts";

/** A certain failure with a code of its own. */
export function notApplied(code: string, message: string, options: { retry?: boolean } = {}): NotApplied {
  return Object.assign(new NotApplied(message, { retry: options.retry ?? false }), { code });
}

/** An error's messages, and its hint if it has one. */
export function explain(error: unknown): string {
  return isKeelsonError(error) && error.hint ? `${describeError(error)} ${error.hint}` : describeError(error);
}

/** What a throw says about a call. It throws in turn when nobody knows whether the call took effect. */
export function classify(error: unknown, call: { mutationSent: boolean; hasProbe: boolean }): ActionOutcome {
  const message = explain(error);
  const code = isKeelsonError(error) || isNotApplied(error) ? (error as { code?: string }).code : undefined;
  if (code === "transport_lost") throw error;
  if (isNotApplied(error) || !call.mutationSent) {
    const retryable = isNotApplied(error) ? error.retry : leavesDoubt(error);
    return failure(code ?? (retryable ? "action_failed_retryable" : "action_failed_final"), message, { retryable });
  }
  if (leavesDoubt(error) || call.hasProbe) throw new InDoubt(message);
  return failure("action_failed_final", message, { details: { mayHaveApplied: true } });
}

/** The same error with its texts redacted. Its causes are folded into the message, since they hold the originals. */
export function redactError(error: unknown, redact: (text: string) => string): Error {
  const message = redact(describeError(error));
  if (isKeelsonError(error)) return new KeelsonError(error.code, { message, hint: error.hint && redact(error.hint) });
  return leavesDoubt(error) ? new InDoubt(message) : new Error(message);
}
