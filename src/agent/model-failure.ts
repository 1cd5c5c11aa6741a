import { leavesDoubt } from "../kernel/effect-errors.ts";
import { causeChain, describeError, isKeelsonError, KeelsonError } from "../log/errors.ts";
import { maskCredentials } from "../tools/credentials.ts";

/** What a failed attempt at a model call means. */
export interface ModelFailure {
  /** Holds neither the prompt nor the provider's headers, and is nothing that the AI SDK would retry. */
  error: KeelsonError;
  retryable: boolean;
  retryAfterMs?: number;
  /** Whether the provider may have worked on the request, and so may bill it. */
  billable: boolean;
  /** The fault is in this process's setup, so the run is blocked until that is put right. */
  blocks?: boolean;
}

/** The fields of the AI SDK's call and stream errors. */
interface ProviderError {
  statusCode?: number;
  isRetryable?: boolean;
  responseHeaders?: Record<string, string>;
  url?: string;
}

const UNREACHABLE = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
const SETUP_FAULTS = ["missing_api_key", "missing_package", "invalid_endpoint"];
const LONGEST_RETRY_AFTER_MS = 86_400_000;
const LONGEST_MESSAGE = 1000;

export function judgeFailure(thrown: unknown, modelId: string, nowMs: number): ModelFailure {
  if (isKeelsonError(thrown))
    return { error: thrown, retryable: false, billable: false, blocks: SETUP_FAULTS.includes(thrown.code) };
  const { statusCode, isRetryable, responseHeaders, url } = (thrown ?? {}) as ProviderError;
  const refused = statusCode !== undefined && statusCode >= 400;
  const unreachable = causeChain(thrown).some((link) => UNREACHABLE.test(String((link as { code?: unknown })?.code)));
  const lost = leavesDoubt(thrown);
  const words = describeError(thrown);
  // A server may quote the key that it refuses, and so does fetch when a key or a URL is malformed.
  const mayQuoteKey = !refused || statusCode === 401 || statusCode === 403;
  const said = (mayQuoteKey ? maskCredentials(words, modelId) : words).slice(0, LONGEST_MESSAGE);
  if (statusCode === 401 || (thrown instanceof Error && thrown.name === "AI_LoadAPIKeyError")) {
    const error = new KeelsonError(statusCode === 401 ? "api_key_refused" : "missing_api_key", {
      message: `The model "${modelId}" has no API key that works: ${said}`,
      hint: "Set the key (an agent file names its variable in api_key_env), then resume the run.",
    });
    return { error, retryable: false, billable: false, blocks: true };
  }
  return {
    error: new KeelsonError("model_failed", {
      message: `The call to the model "${modelId}" failed${refused ? ` with status ${statusCode}` : ""}: ${said}`,
      hint: hintFor(statusCode, unreachable),
      details: { modelId, ...(refused && { statusCode }) },
    }),
    retryable: isRetryable === true || lost || unreachable,
    retryAfterMs: retryAfterMs(responseHeaders ?? {}, nowMs),
    // An error with a status and no URL came inside a stream, after work had begun.
    billable: !unreachable && (refused ? url === undefined && isRetryable === true : lost || url !== undefined),
  };
}

function hintFor(status: number | undefined, unreachable: boolean): string {
  const then = "Then fork the run: its finished calls are kept.";
  if (unreachable) return `Check the model's base URL and that its server is up. ${then}`;
  if (status === 403) return `Check that the API key may use this model. ${then}`;
  if (status === 404) return `Check the model's name and base URL. ${then}`;
  return `Remove the cause, or allow more attempts. ${then}`;
}

function retryAfterMs(headers: Record<string, string>, nowMs: number): number | undefined {
  const { "retry-after-ms": exact, "retry-after": given = "" } = headers;
  const readings = [Number(exact || Number.NaN), Number(given || Number.NaN) * 1000, Date.parse(given) - nowMs];
  const ms = readings.find((reading) => reading >= 0);
  return ms === undefined ? undefined : Math.ceil(Math.min(ms, LONGEST_RETRY_AFTER_MS));
}
