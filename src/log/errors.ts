export interface ErrorParts {
  /** What happened, and to what. */
  message: string;
  /** The next move. */
  hint?: string;
  details?: Record<string, unknown>;
  cause?: unknown;
}

/** A failure the user can act on. `code` is stable; the texts are not. */
export class KeelsonError extends Error {
  override readonly name: string = "KeelsonError";
  readonly code: string;
  readonly hint: string | undefined;
  readonly details: Record<string, unknown> | undefined;

  constructor(code: string, parts: ErrorParts) {
    super(parts.message, parts.cause === undefined ? undefined : { cause: parts.cause });
    this.code = code;
    this.hint = parts.hint;
    this.details = parts.details;
  }
}

/** Goes by name, so it also holds for an error read back from a log or made by another copy of the package. */
export function isKeelsonError(error: unknown, code?: string): error is KeelsonError {
  if (!(error instanceof Error) || error.name !== "KeelsonError") return false;
  return code === undefined || (error as KeelsonError).code === code;
}

/** For our own bugs. Anything a user can cause is a KeelsonError. */
export function assert(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Error(`Keelson bug: ${message}`);
}

/** An error and its causes, outermost first. */
export function causeChain(error: unknown): unknown[] {
  const chain = [error];
  for (let link = error; link instanceof Error && link.cause !== undefined && !chain.includes(link.cause); ) {
    link = link.cause;
    chain.push(link);
  }
  return chain;
}

/** The messages of an error and its causes, joined by ": ". */
export function describeError(error: unknown): string {
  return causeChain(error)
    .map((link) => (link instanceof Error ? link.message || link.name : describeThrown(link)))
    .join(": ");
}

function describeThrown(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  return "message" in thrown ? String(thrown.message) : Object.prototype.toString.call(thrown);
}
