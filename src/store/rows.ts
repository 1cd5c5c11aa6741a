export const ENDED_STATUSES = ["completed", "failed", "cancelled", "abandoned"] as const;
export const PERSON_STATUSES = ["suspended", "budget_exceeded", "needs_reconciliation", "blocked"] as const;
export const UNFINISHED_STATUSES = ["queued", "running", "waiting", ...PERSON_STATUSES] as const;
export const STATUSES = [...UNFINISHED_STATUSES, ...ENDED_STATUSES] as const;

export type Status = (typeof STATUSES)[number];
export type EndedStatus = (typeof ENDED_STATUSES)[number];

export function hasEnded(status: Status): status is EndedStatus {
  return (ENDED_STATUSES as readonly Status[]).includes(status);
}

export function needsPerson(status: Status): boolean {
  return (PERSON_STATUSES as readonly Status[]).includes(status);
}

/** One position of a log. `hash` chains it to all that came before. */
export interface StoredEntry {
  text: string;
  hash: string;
}

/** The part of a run's row that its owner rewrites. */
export interface StoredSummary {
  status: Status;
  name: string;
  /** The hash of the run's definition. */
  definition: string;
  /** Which loaded definition drives the run. */
  key: string;
  /** The key of the tree's root: a worker takes only runs whose route it has loaded. */
  route: string;
  /** The requests that can still be answered. */
  requestIds: string[];
  tokens: number;
  costUsd: number;
  /** Opaque to the store. */
  detail: string;
}

interface RunIdentity {
  id: string;
  kind: string;
  vocabulary: string;
  parentId: string | null;
  rootId: string;
  queue: string | null;
  queueKey: string | null;
  labels: Record<string, string>;
  createdAtMs: number;
}

export interface NewRun extends RunIdentity, StoredSummary {
  entries: StoredEntry[];
  /** When a worker should take the run; 0 is at once, null is not until mail arrives. */
  wakeAtMs: number | null;
  /** For a run that arrives already ended, by import or copy. */
  result?: string;
  /** Defaults to `createdAtMs`. */
  updatedAtMs?: number;
}

export interface RunRow extends RunIdentity, StoredSummary {
  /** Rises with each new run and is never used again; the cursor for paging. */
  serial: number;
  updatedAtMs: number;
  wakeAtMs: number | null;
  /** How many entries the log has, and the hash of the last. */
  length: number;
  head: string;
  /** Rises with each change of owner. */
  epoch: number;
  owner: string | null;
  /** The log's length when the present or last owner took the run. */
  ownedFrom: number;
  /** True when there is an owner and its lease has run out, by the store's clock. */
  leaseLapsed: boolean;
}

export interface NewMail {
  runId: string;
  /** A run accepts each key once, for ever. That is how answers, deadlines and repeated signals are arbitrated. */
  key: string | null;
  body: string;
}

export interface StoredMail {
  /** Rises in order of arrival within a run. */
  id: number;
  key: string | null;
  body: string;
}

export interface NewBlob {
  hash: string;
  bytes: Uint8Array;
  /** The blob is kept as long as any run that stored it. */
  runId: string;
}

/** A small value outside any log: a cross-run key, a budget, a schedule, a provider's memory. */
export interface StoredRecord {
  key: string;
  value: string;
  /** Counts writes, from 1. */
  version: number;
  /** The record goes when this run is removed. */
  runId: string | null;
}

export interface RecordWrite {
  key: string;
  /** null deletes the record. */
  value: string | null;
  runId?: string;
  /** Refuses the whole change unless the record has this version; 0 means that it must not exist. */
  ifVersion?: number;
  /** A store with a job queue gives this key, at that time, to `tick` of a worker that has the route. */
  wake?: { atMs: number; route: string };
}
