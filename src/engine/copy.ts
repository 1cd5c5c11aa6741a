import { isDeepStrictEqual } from "node:util";
import { systemClock } from "../kernel/clock.ts";
import { Committer } from "../kernel/committer.ts";
import { isProvablyDead } from "../kernel/owner.ts";
import { KeelsonError } from "../log/errors.ts";
import type { Append, Change, Lease, Receipt } from "../store/changes.ts";
import { type Codec, withCodec } from "../store/codec.ts";
import { readBlob } from "../store/large-values.ts";
import { hasEnded, type RunRow, type StoredMail, type StoredRecord } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import { openStore } from "./open.ts";
import { EVERY } from "./tree.ts";

export interface Copied {
  runs: number;
  unfinished: number;
  events: number;
}

const RUNS_AT_ONCE = 50;
const PAGE = 200;
// A run with half its log would repeat its writes. If the copy is cut short, this lease keeps every worker off it.
const COPYING: Lease = { owner: "keelson copy", leaseMs: 1000 * 365 * 86_400_000 };

/**
 * Copies a store that nobody is using into an empty one, and compares the two. The source is only read. Stored bytes
 * go as they are; with a codec they are decoded and encoded again, so that an old key can be retired.
 */
export async function copyStores(fromLocation: string, toLocation: string, codec?: Codec): Promise<Copied> {
  const from = await openStore(fromLocation, systemClock, false);
  try {
    await expectIdle(from);
    const to = await openStore(toLocation, systemClock, true);
    try {
      return await (codec ? copyStore(await withCodec(from, codec), await withCodec(to, codec)) : copyStore(from, to));
    } finally {
      await to.close();
    }
  } finally {
    await from.close();
  }
}

async function copyStore(from: Store, to: Store): Promise<Copied> {
  await expectEmpty(to);
  const copy = new Copy(from, to);
  for await (const records of recordPages(from)) await copy.records(records);
  const copied: Copied = { runs: 0, unfinished: 0, events: 0 };
  for await (const runs of runPages(from)) {
    await copy.runs(runs);
    copied.runs += runs.length;
    copied.unfinished += runs.filter(({ status }) => !hasEnded(status)).length;
    copied.events += runs.reduce((sum, { length }) => sum + length, 0);
  }
  await copy.compare();
  await copy.release();
  return copied;
}

class Copy {
  private readonly from: Store;
  private readonly to: Store;
  private readonly committer: Committer;
  /** Unfinished runs stay under the copy's lease until the stores have been compared. */
  private readonly held = new Map<string, { source: RunRow; release: Append }>();

  constructor(from: Store, to: Store) {
    this.from = from;
    this.to = to;
    this.committer = new Committer(to, () => {});
  }

  async records(records: StoredRecord[]): Promise<void> {
    const writes = records.map(({ key, value, runId }) => ({ key, value, runId: runId ?? undefined }));
    await this.write({ type: "write", records: writes });
  }

  async runs(runs: RunRow[]): Promise<void> {
    // Created in one go, so that their serials keep the order.
    const creates = await Promise.all(runs.map((run) => this.creation(run)));
    await Promise.all(runs.map(async (run, at) => this.fill(run, await this.write(creates[at] as Change))));
  }

  async compare(): Promise<void> {
    for await (const records of recordPages(this.from))
      await Promise.all(records.map((one) => this.compareRecord(one)));
    const copies = runPages(this.to);
    for await (const sources of runPages(this.from)) {
      const page: RunRow[] = (await copies.next()).value ?? [];
      expectSame("The list of runs", sources.length, page.length);
      await Promise.all(sources.map((source, at) => this.compareRun(source, page[at] as RunRow)));
    }
    expectSame("The list of runs", true, (await copies.next()).done);
  }

  async release(): Promise<void> {
    const held = [...this.held.values()];
    const parked = held.filter(({ source }) => source.owner === null);
    for (let at = 0; at < parked.length; at += PAGE) {
      await Promise.all(parked.slice(at, at + PAGE).map(({ release }) => this.write(release)));
    }
    // What had lost its owner in the source is an orphan here too.
    const orphans = held.filter(({ source }) => source.owner !== null).map(({ source }) => source.id);
    await this.to.renew({ ...COPYING, leaseMs: 0 }, orphans);
  }

  /** A run that has never had an owner goes whole, and so stays one. Any other is written as an owner would. */
  private async creation(run: RunRow): Promise<Change> {
    const isUntouched = run.epoch === 0;
    const entries = await this.from.entries(run.id, 0, isUntouched ? EVERY : PAGE);
    const result = await this.from.result(run.id);
    return { type: "create", run: { ...run, entries, result }, lease: isUntouched ? undefined : COPYING };
  }

  private async fill(source: RunRow, created: Receipt): Promise<void> {
    const { from, to } = this;
    const { id: runId, updatedAtMs: atMs } = source;
    const { serial, epoch, length } = (created as { run: RunRow }).run;
    const append: Append = { type: "append", runId, serial, epoch, from: length, entries: [], atMs };
    const send = async (mail: StoredMail[]): Promise<void> => {
      if (mail.length > 0)
        await this.write({ type: "write", send: mail.map(({ key, body }) => ({ runId, key, body })) });
    };
    while (append.from < source.length) {
      const entries = await from.entries(runId, append.from, PAGE);
      if (entries.length === 0) throw differs(`The log of run ${runId}`);
      await this.write({ ...append, entries });
      append.from += entries.length;
    }
    for (const hash of await from.blobsOf(runId)) {
      await this.write({ type: "write", blobs: [{ hash, runId, bytes: await readBlob(from, hash) }] });
    }
    const decisions = await from.decisions(runId);
    await send(decisions);
    if (decisions.length > 0) await this.write({ ...append, consume: (await to.mail(runId)).map(({ id }) => id) });
    await send(await from.mail(runId));
    if (epoch === 0) return;
    const terms = { wakeAtMs: source.wakeAtMs, despiteMail: true, result: await from.result(runId) };
    const release = { ...append, summary: source, release: terms };
    if (hasEnded(source.status)) await this.write(release);
    else this.held.set(runId, { source, release });
  }

  private async compareRecord(source: StoredRecord): Promise<void> {
    const copy = await this.to.record(source.key);
    expectSame(`The record ${source.key}`, { ...source, version: 0 }, { ...copy, version: 0 });
  }

  private async compareRun(source: RunRow, copy: RunRow): Promise<void> {
    const { id } = source;
    const { status, wakeAtMs } = this.held.get(id)?.source ?? copy;
    expectSame(`Run ${id}`, portable(source), portable({ ...copy, status, wakeAtMs }));
    const same = async <Value>(what: string, read: (store: Store) => Promise<Value>): Promise<Value> => {
      const [original, copied] = await Promise.all([read(this.from), read(this.to)]);
      expectSame(`The ${what} of run ${id}`, original, copied);
      return original;
    };
    const letters = (mail: StoredMail[]): unknown => mail.map(({ key, body }) => [key, body]);
    for (let at = 0; at < source.length; at += PAGE) await same("log", (store) => store.entries(id, at, PAGE));
    await same("result", (store) => store.result(id));
    await same("mail", (store) => store.mail(id).then(letters));
    await same("list of decisions", (store) => store.decisions(id).then(letters));
    for (const hash of await same("list of blobs", async (store) => (await store.blobsOf(id)).sort())) {
      await same(`blob ${hash}`, async (store) => new Uint8Array(await readBlob(store, hash)));
    }
  }

  private async write(change: Change): Promise<Receipt> {
    const receipt = await this.committer.submit(change);
    if (!receipt.ok) throw differs("The new store");
    return receipt;
  }
}

/** Without what belongs to one store alone. */
function portable(run: RunRow): RunRow {
  return { ...run, serial: 0, epoch: Math.min(run.epoch, 1), owner: null, ownedFrom: 0, leaseLapsed: false };
}

async function* pages<Item>(next: (last: Item | undefined) => Promise<Item[]>): AsyncGenerator<Item[]> {
  for (let page = await next(undefined); page.length > 0; page = await next(page.at(-1))) yield page;
}

function runPages(store: Store): AsyncGenerator<RunRow[]> {
  return pages<RunRow>((last) => store.runs({ oldestFirst: true, after: last?.serial, limit: RUNS_AT_ONCE }));
}

function recordPages(store: Store): AsyncGenerator<StoredRecord[]> {
  return pages<StoredRecord>((last) => store.records("", { after: last?.key, limit: PAGE }));
}

function expectSame(what: string, source: unknown, copy: unknown): void {
  // Cloned, because one store's rows have no prototype.
  if (!isDeepStrictEqual(structuredClone(source), structuredClone(copy))) throw differs(what);
}

function differs(what: string): KeelsonError {
  return new KeelsonError("copy_mismatch", {
    message: `${what} changed during the copy, or was not copied exactly.`,
    hint: "Stop everything that uses either store, delete the new one and copy again. The source is unchanged.",
  });
}

async function expectEmpty(store: Store): Promise<void> {
  if ((await store.runs({ limit: 1 })).length + (await store.records("", { limit: 1 })).length === 0) return;
  throw new KeelsonError("store_not_empty", {
    message: "The store to copy into is not empty.",
    hint: "Name a new file or schema. If this one is left from a copy that was cut short, delete it and copy again.",
  });
}

async function expectIdle(store: Store): Promise<void> {
  for (const { owner } of await store.owners()) {
    const live = isProvablyDead(owner) ? undefined : (await store.runs({ owner, limit: EVERY })).find(isLeased);
    if (live === undefined) continue;
    throw new KeelsonError("store_in_use", {
      message: `Run ${live.id} is running in the store to copy from.`,
      hint: "Stop its workers first. If one has just died, try again when its lease is over.",
    });
  }
}

function isLeased(run: RunRow): boolean {
  return !run.leaseLapsed;
}
