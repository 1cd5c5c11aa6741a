import { describeError } from "../log/errors.ts";
import { type Abort, attempt } from "./attempt.ts";
import type { Fate } from "./effect.ts";
import type { OwnedRun } from "./owned-run.ts";

export interface Doubt<Output> {
  label: string;
  /** Where the write's latest attempt is logged, and when that attempt had to end. */
  position: number;
  deadlineAtMs: number;
  reconcileAfterMs: number;
  probeTimeoutMs: number;
  probe(abort: Abort): Fate<Output> | PromiseLike<Fate<Output>>;
}

export type Finding<Output> =
  | Exclude<Fate<Output>, { fate: "unknown" }>
  | { fate: "unknown"; reason: string }
  /** The probe found nothing, but the request could still be on its way. Probe again at this time. */
  | { fate: "tooEarly"; probeAtMs: number };

/** Asks what became of a write, and says how far the answer can be believed. */
export async function probe<Output>(run: OwnedRun, doubt: Doubt<Output>): Promise<Finding<Output>> {
  const startedAtMs = run.services.clock.now();
  const ending = await attempt(run, {
    effect: "read",
    label: `The probe of ${doubt.label}`,
    deadlineAtMs: startedAtMs + doubt.probeTimeoutMs,
    execute: doubt.probe,
  });
  // A cancel interrupts every read, but this one is what lets the cancel go on.
  if (ending.ended === "interrupted") return probe(run, doubt);
  if (ending.ended !== "returned")
    return { fate: "unknown", reason: `its probe failed: ${describeError(ending.error)}` };
  const found = ending.value;
  switch (found?.fate) {
    case "completed":
    case "failed":
      return found;
    case "neverDispatched": {
      const lastSentAtMs = Math.min(doubt.deadlineAtMs, run.foundDeadAtMs(doubt.position) ?? doubt.deadlineAtMs);
      const probeAtMs = lastSentAtMs + doubt.reconcileAfterMs;
      return startedAtMs >= probeAtMs ? found : { fate: "tooEarly", probeAtMs };
    }
    case "unknown":
      return { fate: "unknown", reason: found.reason ?? "its probe could not tell" };
    default:
      return {
        fate: "unknown",
        reason: 'its probe gave no fate of "completed", "failed", "neverDispatched" or "unknown"',
      };
  }
}
