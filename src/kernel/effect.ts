import { type Duration, toMs } from "./duration.ts";

export type Effect = "read" | "idempotent" | "write";

/** What a probe found out about a write. */
export type Fate<Output = unknown> =
  | { fate: "completed"; output: Output }
  | { fate: "failed"; error?: unknown }
  | { fate: "neverDispatched" }
  | { fate: "unknown"; reason?: string };

export interface RetryPolicy {
  /** Attempts in all. Default: 3. A write is tried again only when it is certain that it did not happen. */
  attempts?: number;
  /** The wait after the first failure. Default: 250 ms. */
  backoff?: Duration;
  /** Each later wait is this many times longer. Default: 2. */
  factor?: number;
  /** Default: 30 s. */
  maxBackoff?: Duration;
}

export const DEFAULT_TIMEOUT_MS = 60_000;
export const DEFAULT_RECONCILE_AFTER_MS = 30_000;

/** The wait before the next attempt, or undefined when the attempts are used up. */
export function backoffMs(policy: RetryPolicy | undefined, failures: number): number | undefined {
  const { attempts = 3, backoff = 250, factor = 2, maxBackoff } = policy ?? {};
  if (!(failures < attempts)) return undefined;
  const firstMs = toMs(backoff);
  const longestMs = maxBackoff === undefined ? Math.max(firstMs, 30_000) : toMs(maxBackoff);
  return firstMs === 0 ? 0 : Math.ceil(Math.min(longestMs, firstMs * factor ** (failures - 1)));
}
