import { KeelsonError } from "../log/errors.ts";
import type { Acquire, Post, Refusal } from "./changes.ts";
import { hasEnded, type RunRow } from "./rows.ts";

// The refusals that every store shares.

export function refuseAcquire(run: RunRow, change: Acquire): Refusal | undefined {
  if (hasEnded(run.status) && !change.reopen) return "ended";
  if (run.owner !== null) return run.leaseLapsed || run.owner === change.replacing ? undefined : "held";
  if (change.dueAtMs !== undefined && (run.wakeAtMs === null || run.wakeAtMs > change.dueAtMs)) return "not_due";
  return undefined;
}

export function refusePost(run: RunRow, change: Post): Refusal | undefined {
  if (hasEnded(run.status)) return "ended";
  return change.answers === undefined || run.requestIds.includes(change.answers) ? undefined : "closed";
}

export function storeClosed(): KeelsonError {
  return new KeelsonError("store_closed", { message: "The store has been closed.", hint: "Open a new engine." });
}
