import type { Change, Lease, Receipt } from "./changes.ts";
import type { RunRow, Status, StoredEntry, StoredMail, StoredRecord } from "./rows.ts";

/**
 * Where runs live. A store holds no policy: it applies changes under their conditions and answers queries.
 * Failures are KeelsonErrors; `store_unavailable` is the one that may pass by itself.
 */
export interface Store {
  /**
   * Applies the changes in order and resolves once they are on disk. Each is stored whole or refused whole, and a
   * refusal does not touch the others. After a rejection, any of them may or may not have been stored.
   */
  commit(changes: Change[]): Promise<Receipt[]>;
  /** Extends the lease on those of the runs that the owner still has, and returns them. */
  renew(lease: Lease, runIds: string[]): Promise<string[]>;
  /** Deletes runs with their entries, mail and records, then every blob that no run holds. */
  remove(runIds: string[]): Promise<{ blobs: number }>;

  run(runId: string): Promise<RunRow | undefined>;
  runs(query: RunQuery): Promise<RunRow[]>;
  /** Ownerless runs whose wake time has come, earliest first and then oldest first. */
  due(query: DueQuery): Promise<RunRow[]>;
  /** The earliest wake time later than `afterMs`. */
  nextWakeAtMs(afterMs: number): Promise<number | undefined>;
  /** Everyone who owns a run, and whether any of their leases has lapsed. */
  owners(): Promise<{ owner: string; leaseLapsed: boolean }[]>;
  tally(createdFromMs: number): Promise<Tally[]>;
  entries(runId: string, from: number, limit: number): Promise<StoredEntry[]>;
  result(runId: string): Promise<string | undefined>;

  /** Mail not yet consumed, oldest first. */
  mail(runId: string): Promise<StoredMail[]>;
  /** Keyed mail that has been consumed, oldest first. */
  decisions(runId: string): Promise<StoredMail[]>;
  /** The owner's runs that have mail pending. */
  mailed(owner: string): Promise<string[]>;

  blob(hash: string): Promise<Uint8Array | undefined>;
  /** The hashes of the blobs that a run holds. */
  blobsOf(runId: string): Promise<string[]>;
  record(key: string): Promise<StoredRecord | undefined>;
  /** Records whose key starts with the prefix, in the byte order of their keys. */
  records(prefix: string, page?: { after?: string; limit?: number }): Promise<StoredRecord[]>;

  /** Calls back soon after anyone may have committed, and keeps the process alive until it is undone. */
  watch(listener: () => void): () => void;
  /** A store with a job queue hands runs to workers through it. The kernel's own scan is then only a safety net. */
  deliver?(worker: Worker): Promise<{ stop(): Promise<void> }>;
  /** Writes a consistent copy while the store is in use. */
  backup?(path: string): Promise<void>;
  close(): Promise<void>;
}

export interface RunQuery {
  ids?: string[];
  statuses?: readonly Status[];
  name?: string;
  kind?: string;
  labels?: Record<string, string>;
  /** null selects runs that have no parent. */
  parentId?: string | null;
  rootId?: string;
  owner?: string;
  withRequests?: boolean;
  updatedBeforeMs?: number;
  /** Newest first unless set. */
  oldestFirst?: boolean;
  /** Continue past the run with this serial. */
  after?: number;
  limit: number;
}

export interface DueQuery {
  nowMs: number;
  routes: string[];
  rootIds?: string[];
  /** null selects runs outside any queue. */
  queue: string | null;
  exceptKeys?: string[];
  /** Leaves out runs that have never had an owner. */
  startedOnly?: boolean;
  limit: number;
}

/** Runs grouped by the UTC day of their creation, name and status. */
export interface Tally {
  dayMs: number;
  name: string;
  status: Status;
  runs: number;
  tokens: number;
  costUsd: number;
}

/** The kernel's side of dispatch. Offering a run twice, or one that needs nothing, is harmless. */
export interface Worker {
  routes(): string[];
  freeSlots(): number;
  /**
   * Takes the run if it is due or orphaned, and resolves once this process has let go of it. `later` means that it
   * still needs a worker, or will if its owner dies: another owner has it, its queue is full or no slot is free.
   */
  offer(runId: string): Promise<"done" | "later">;
  /** Fires the schedule in this record if it is due. A tick that comes twice, early or late is harmless. */
  tick(key: string): Promise<void>;
}
