import type { Append, Extras, Receipt, Release } from "../store/changes.ts";
import type { RunRow, StoredEntry, StoredSummary } from "../store/rows.ts";
import { chainHash } from "./chain.ts";
import type { Source } from "./committer.ts";
import { type Deferred, deferred } from "./deferred.ts";
import type { Services } from "./services.ts";

const LONGEST_RETRY_MS = 1000;

export interface JournalOwner {
  /** Undefined when nothing has changed since it was last asked and the run is not being released. */
  summary(releasing: boolean): StoredSummary | undefined;
  /** Nothing more will be stored: the run has another owner, or the store keeps failing with this error. */
  lost(error?: unknown): void;
}

interface Batch extends Extras {
  entries: StoredEntry[];
  consume?: number[];
  release?: Release;
  /** Resolves with whether the run was released. */
  done?: Deferred<boolean>;
}

/** One run's buffer of appends, and the barrier behind which nothing is dispatched until they are on disk. */
export class Journal implements Source {
  /** Buffered entries count. */
  length: number;
  private head: string;
  private readonly run: RunRow;
  private readonly services: Services;
  private readonly owner: JournalOwner;
  private open: Batch | undefined;
  private sending: { batch: Batch; change: Append; failures: number; failingSinceMs?: number } | undefined;

  constructor(run: RunRow, services: Services, owner: JournalOwner) {
    this.run = run;
    this.services = services;
    this.owner = owner;
    this.length = run.length;
    this.head = run.head;
  }

  append(text: string): void {
    this.head = chainHash(this.head, this.run.id, this.length++, text);
    this.batch().entries.push({ text, hash: this.head });
  }

  stage(extras: Extras & { consume?: number[] }): void {
    const batch = this.batch();
    for (const part of ["create", "send", "records", "blobs", "consume"] as const) {
      for (const item of extras[part] ?? []) {
        batch[part] ??= [];
        (batch[part] as unknown[]).push(item);
      }
    }
  }

  /** Undefined when everything is on disk already. It stays pending if the run is lost. */
  barrier(): Promise<boolean> | undefined {
    const last = this.open ?? this.sending?.batch;
    if (last === undefined) return undefined;
    last.done ??= deferred();
    return last.done.promise;
  }

  /** Resolves with false when mail kept the run owned. */
  release(release: Release): Promise<boolean> {
    this.batch().release = release;
    return this.barrier() as Promise<boolean>;
  }

  take(): Append {
    if (this.sending) return this.sending.change;
    const batch = this.open as Batch;
    this.open = undefined;
    const { id, serial, epoch } = this.run;
    const change: Append = {
      type: "append",
      runId: id,
      serial,
      epoch,
      from: this.length - batch.entries.length,
      atMs: this.services.clock.now(),
      entries: batch.entries,
      summary: this.owner.summary(batch.release !== undefined),
      consume: batch.consume,
      release: batch.release,
      create: batch.create,
      send: batch.send,
      records: batch.records,
      blobs: batch.blobs,
    };
    this.sending = { batch, change, failures: 0 };
    return change;
  }

  stored(receipt: Receipt): void {
    if (receipt.ok) this.advance(receipt.released ?? false);
    else if (this.sending?.failures) void this.findOutWhatLanded(this.sending.change);
    else this.owner.lost();
  }

  failed(error: unknown): void {
    const { clock, committer, leaseMs } = this.services;
    const sending = this.sending;
    if (sending === undefined) {
      this.owner.lost(error);
      return;
    }
    sending.failingSinceMs ??= clock.now();
    if (++sending.failures === 1) committer.enlist(this);
    else if (clock.now() - sending.failingSinceMs >= leaseMs || this.services.closed) this.owner.lost(error);
    else
      clock.setTimer(
        Math.min(2 ** sending.failures * 10, LONGEST_RETRY_MS),
        () => committer.commitAlone(this),
        "upkeep",
      );
  }

  /** A retry is refused both when the first try had landed and when the run has a new owner. The tail tells which. */
  private async findOutWhatLanded(change: Append): Promise<void> {
    try {
      const run = await this.services.store.run(change.runId);
      const landed = run?.epoch === change.epoch && run.length === change.from + change.entries.length;
      if (!landed) return this.owner.lost();
      this.advance(run.owner === null);
      this.services.announce(change, { ok: true, released: run.owner === null });
    } catch (error) {
      this.failed(error);
    }
  }

  private advance(released: boolean): void {
    const done = this.sending?.batch.done;
    this.sending = undefined;
    if (this.open && !released) this.services.committer.enlist(this);
    done?.resolve(released);
  }

  private batch(): Batch {
    if (this.open === undefined) {
      this.open = { entries: [] };
      if (this.sending === undefined) this.services.committer.enlist(this);
    }
    return this.open;
  }
}
