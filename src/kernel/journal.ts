import type { Append, Extras, Lease, Receipt, Release } from "../store/changes.ts";
import type { RunRow, StoredEntry, StoredSummary } from "../store/rows.ts";
import { link } from "./chain.ts";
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

/** What one commit carries. A class, so that all batches have one shape whatever is in them. */
class Batch implements Extras {
  readonly entries: StoredEntry[] = [];
  create: Extras["create"];
  send: Extras["send"];
  records: Extras["records"];
  blobs: Extras["blobs"];
  consume: number[] | undefined;
  release: Release | undefined;
  /** Resolves with whether the run was released. */
  done: Deferred<boolean> | undefined;
  /** Resolves with the rows of the children that were born owned. */
  born: Deferred<RunRow[]> | undefined;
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
    const entry = link(this.head, this.run.id, this.length++, text);
    this.head = entry.hash;
    this.batch().entries.push(entry);
  }

  stage(extras: Extras & { consume?: number[] }): void {
    const batch = this.batch();
    if (extras.create) batch.create = joined(batch.create, extras.create);
    if (extras.send) batch.send = joined(batch.send, extras.send);
    if (extras.records) batch.records = joined(batch.records, extras.records);
    if (extras.blobs) batch.blobs = joined(batch.blobs, extras.blobs);
    if (extras.consume) batch.consume = joined(batch.consume, extras.consume);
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
      lease: this.claimChildren(batch),
    };
    this.sending = { batch, change, failures: 0 };
    return change;
  }

  stored(receipt: Receipt): void {
    if (receipt.ok) this.advance(receipt.released ?? false, receipt.born);
    else if (this.sending?.failures) void this.findOutWhatLanded(this.sending.change);
    else this.lose();
  }

  failed(error: unknown): void {
    const { clock, committer, leaseMs } = this.services;
    const sending = this.sending;
    if (sending === undefined) {
      this.lose(error);
      return;
    }
    sending.failingSinceMs ??= clock.now();
    if (++sending.failures === 1) committer.enlist(this);
    else if (clock.now() - sending.failingSinceMs >= leaseMs || this.services.closed) this.lose(error);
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
      if (!landed) return this.lose();
      this.advance(run.owner === null, await this.findBorn(change));
      this.services.announce(change, { ok: true, released: run.owner === null });
    } catch (error) {
      this.failed(error);
    }
  }

  private async findBorn({ lease, create = [] }: Append): Promise<RunRow[] | undefined> {
    const query = { ids: create.map(({ id }) => id), owner: lease?.owner, limit: create.length };
    return (
      lease && (await this.services.store.runs(query)).filter((run) => run.epoch === 1 && run.length === run.ownedFrom)
    );
  }

  /** Children that can start here at once are born owned. One that already has mail must read it first. */
  private claimChildren(batch: Batch): Lease | undefined {
    if (batch.create === undefined) return undefined;
    const mailed = new Set(batch.send?.map(({ runId }) => runId));
    if (batch.create.some(({ id }) => mailed.has(id))) return undefined;
    batch.born = deferred();
    return this.services.claim(batch.create, batch.born.promise);
  }

  private advance(released: boolean, born?: RunRow[]): void {
    const done = this.sending?.batch.done;
    this.sending?.batch.born?.resolve(born ?? []);
    this.sending = undefined;
    if (this.open && !released) this.services.committer.enlist(this);
    done?.resolve(released);
  }

  /** Children that a commit of unknown fate may have created are left until their leases lapse. */
  private lose(error?: unknown): void {
    this.sending?.batch.born?.resolve([]);
    this.owner.lost(error);
  }

  private batch(): Batch {
    if (this.open === undefined) {
      this.open = new Batch();
      if (this.sending === undefined) this.services.committer.enlist(this);
    }
    return this.open;
  }
}

function joined<Item>(items: Item[] | undefined, more: Item[]): Item[] | undefined {
  if (items === undefined) return more.length > 0 ? [...more] : undefined;
  for (const item of more) items.push(item);
  return items;
}
