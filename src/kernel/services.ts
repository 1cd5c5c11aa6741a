import { KeelsonError } from "../log/errors.ts";
import type { Change, Lease, Receipt } from "../store/changes.ts";
import type { NewRun, RunRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import type { Clock } from "./clock.ts";
import type { Committer } from "./committer.ts";
import type { Effect } from "./effect.ts";
import type { Feed } from "./feed.ts";
import type { RandomSource } from "./random.ts";
import type { Registry } from "./registry.ts";
import type { Secrets } from "./secrets.ts";
import type { Slots } from "./slots.ts";

export type Supervision = "mutating" | "all";

export function checkSupervision(given: unknown): void {
  if (given === undefined || given === "mutating" || given === "all") return;
  throw new KeelsonError("invalid_option", {
    message: `supervise cannot be ${JSON.stringify(given)}.`,
    hint: 'Use "mutating" to approve each write, or "all" to approve every call.',
  });
}

/** One attempt, as it goes out. `position` is where the attempt is logged, if the run may have several open. */
export interface Dispatch {
  runId: string;
  effect: Effect | "model";
  label: string;
  position: number | undefined;
  /** How long the run's log is at this moment. */
  length: number;
}

/** Stands between the kernel and the world, so that a test can count calls and crash on either side of one. */
export type Interceptor = <Value>(dispatch: Dispatch, send: () => Value | PromiseLike<Value>) => Promise<Value>;

/** What the parts of one kernel share. */
export interface Services {
  readonly store: Store;
  readonly clock: Clock;
  readonly random: RandomSource;
  readonly secrets: Secrets;
  readonly committer: Committer;
  readonly registry: Registry;
  readonly slots: Slots;
  readonly feed: Feed;
  readonly owner: string;
  readonly leaseMs: number;
  /** Applies to every run that this engine drives, unless its segment says otherwise. */
  readonly supervise: Supervision | undefined;
  readonly intercept: Interceptor | undefined;
  readonly closed: boolean;
  /** For failures that no caller is waiting to hear of. */
  report(error: unknown): void;
  /**
   * Takes slots for runs that are about to be created, and drives those whose rows `born` then gives. Returns the lease
   * to create them with, or undefined if they must wait for the dispatcher.
   */
  claim(runs: NewRun[], born: Promise<RunRow[]>): Lease | undefined;
  /** Tells those in this process who care that a change is on disk. */
  announce(change: Change, receipt: Receipt): void;
}
