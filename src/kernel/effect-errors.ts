import { causeChain } from "../log/errors.ts";

/**
 * Throw this from a write that failed for certain. The write may be tried again and gives up its cross-run key.
 *
 * @example
 * if (response.status === 402) throw new NotApplied("The card was declined.", { retry: false });
 */
export class NotApplied extends Error {
  override readonly name: string = "NotApplied";
  readonly retry: boolean;

  constructor(message: string, options: { cause?: unknown; retry?: boolean } = {}) {
    super(message, "cause" in options ? { cause: options.cause } : undefined);
    this.retry = options.retry ?? true;
  }

  /** By name, because workflow code catches a copy that has been through the log. */
  static override [Symbol.hasInstance](error: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: a subclass must keep the usual test.
    return this === NotApplied ? isNotApplied(error) : super[Symbol.hasInstance](error);
  }
}

/** Throw this from a write that may or may not have happened. Its probe, else a person, settles it. */
export class InDoubt extends Error {
  override readonly name: string = "InDoubt";
}

export function isNotApplied(error: unknown): error is NotApplied {
  return error instanceof Error && error.name === "NotApplied";
}

const DOUBTFUL_NAME = /^(InDoubt|AbortError|TimeoutError|APIConnection(Timeout)?Error|StripeConnectionError)$/;
const DOUBTFUL_CODE =
  /^(ECONNRESET|ECONNABORTED|EPIPE|E(SOCKET)?TIMEDOUT|ABORT_ERR|ERR_STREAM_PREMATURE_CLOSE|ERR_HTTP2_(STREAM|SESSION)_\w+|UND_ERR_(SOCKET|ABORTED|HEADERS_TIMEOUT|BODY_TIMEOUT))$/;

/** True when the error says that the answer was lost, which tells nothing about the request. */
export function leavesDoubt(error: unknown): boolean {
  return causeChain(error).some(
    (link) =>
      link instanceof Error &&
      (DOUBTFUL_NAME.test(link.name) || ("code" in link && DOUBTFUL_CODE.test(String(link.code)))),
  );
}
