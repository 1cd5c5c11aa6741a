import type { NewBlob, NewMail, NewRun, RecordWrite, RunRow, StoredEntry, StoredMail, StoredSummary } from "./rows.ts";

/** What any change may carry along. It is stored with the change or not at all. */
export interface Extras {
  /** A run whose id is taken is left as it is. */
  create?: NewRun[];
  /** Sent after `create`. Mail with a used key, or for a run that is missing or has ended, is dropped. */
  send?: NewMail[];
  /** Applied in order. */
  records?: RecordWrite[];
  blobs?: NewBlob[];
}

export interface Lease {
  owner: string;
  leaseMs: number;
}

/** Adds a run. With a lease it is born owned: epoch 1, running, no wake time. Refused as `exists`. */
export interface Create extends Extras {
  type: "create";
  run: NewRun;
  lease?: Lease;
}

/**
 * Takes a run that has no owner, a lapsed lease or the owner named in `replacing`: the epoch rises, the status
 * becomes running and the wake time is cleared. Refused as `missing`, `ended`, `held`, `not_due` or `full`.
 */
export interface Acquire extends Extras {
  type: "acquire";
  runId: string;
  lease: Lease;
  /** An owner that is known to be dead. */
  replacing?: string;
  /** Take an ownerless run only if its wake time is at or before this. */
  dueAtMs?: number;
  /** Take it even if it has ended. */
  reopen?: boolean;
  /** How many runs of its queue, and of its queue and key, may have an owner at once, this one included. */
  limits?: { concurrency?: number; perKey?: number };
}

/** An owner's commit. Refused as `fenced` unless the run is owned, in this epoch, and has `from` entries. */
export interface Append extends Extras {
  type: "append";
  runId: string;
  serial: number;
  epoch: number;
  from: number;
  entries: StoredEntry[];
  atMs: number;
  /** Its status counts only on release: an owned run is running. */
  summary?: StoredSummary;
  /** Mail that these entries account for. Keyed mail stays behind as a decision. */
  consume?: number[];
  release?: Release;
  /** The runs in `create` are born owned, under this lease. */
  lease?: Lease;
}

/**
 * Gives the run up, after everything else in the change, and needs `summary`. While mail is pending the rest of the
 * change is stored but the run stays owned, unless it has ended (its mail is then consumed) or `despiteMail` is set.
 */
export interface Release {
  wakeAtMs: number | null;
  despiteMail?: boolean;
  result?: string;
}

/**
 * Mail whose fate the sender must know. Refused as `duplicate`, `missing`, `ended` or `closed`, tested in that order.
 * Like all mail, it makes an ownerless run queued with a wake time of 0.
 */
export interface Post extends Extras {
  type: "post";
  mail: NewMail;
  /** Must be among the run's `requestIds`, and is taken off them. */
  answers?: string;
}

/** Extras alone. */
export interface Write extends Extras {
  type: "write";
}

/** Any change is refused as `conflict` when a record's `ifVersion` does not hold. */
export type Change = Create | Acquire | Append | Post | Write;

export type Refusal =
  "exists" | "missing" | "ended" | "held" | "not_due" | "full" | "fenced" | "duplicate" | "closed" | "conflict";

export type Receipt =
  | {
      ok: true;
      /** After `create` and `acquire`: the row as it now is. */
      run?: RunRow;
      /** After `acquire`: the owner that was displaced, and the log's length when that owner took the run. */
      displaced?: { owner: string; ownedFrom: number };
      /** After `append` with `lease`: the rows of the runs that it created. */
      born?: RunRow[];
      /** After `append` with `release`. */
      released?: boolean;
    }
  | {
      ok: false;
      refusal: Refusal;
      /** After `duplicate`: the mail that has the key. */
      winner?: StoredMail;
    };
