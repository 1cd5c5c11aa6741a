import type { Change, Receipt } from "../store/changes.ts";
import type { Store } from "../store/store.ts";
import type { Clock } from "./clock.ts";
import type { Committer } from "./committer.ts";
import type { Feed } from "./feed.ts";
import type { RandomSource } from "./random.ts";
import type { Registry } from "./registry.ts";
import type { SecretSource } from "./secrets.ts";
import type { Slots } from "./slots.ts";

export type Supervision = "mutating" | "all";

/** What the parts of one kernel share. */
export interface Services {
  readonly store: Store;
  readonly clock: Clock;
  readonly random: RandomSource;
  readonly secrets: SecretSource;
  readonly committer: Committer;
  readonly registry: Registry;
  readonly slots: Slots;
  readonly feed: Feed;
  readonly owner: string;
  readonly leaseMs: number;
  /** Applies to every run that this engine drives, unless its segment says otherwise. */
  readonly supervise: Supervision | undefined;
  readonly closed: boolean;
  /** Tells those in this process who care that a change is on disk. */
  announce(change: Change, receipt: Receipt): void;
}
