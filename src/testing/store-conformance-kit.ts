import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { Acquire, Append, Change, Lease, Post, Receipt, Release } from "../store/changes.ts";
import type { NewRun, RunRow, Status, StoredEntry, StoredSummary } from "../store/rows.ts";
import type { RunQuery, Store } from "../store/store.ts";

/** `connect` opens the same store again, as another process would. */
export type Checks = Record<string, (store: Probe, connect: () => Promise<Probe>) => Promise<void>>;

export const LEASE: Lease = { owner: "a", leaseMs: 600_000 };
export const OTHER: Lease = { owner: "b", leaseMs: 600_000 };
/** Has run out as soon as it is granted, so no check needs a clock. */
export const LAPSED: Lease = { owner: "a", leaseMs: -1 };

export function entry(text: string): StoredEntry {
  return { text, hash: hash("sha256", text) };
}

export function summary(fields: Partial<StoredSummary> = {}): StoredSummary {
  const names = { name: "job", definition: "sha256:d", key: "workflow/job", route: "workflow/job" };
  return { status: "queued", ...names, requestIds: [], tokens: 0, costUsd: 0, detail: "{}", ...fields };
}

export function newRun(id: string, fields: Partial<NewRun> = {}): NewRun {
  const identity = { id, kind: "workflow", vocabulary: "agent", parentId: null, rootId: id, labels: {} };
  const log = { entries: [entry('"start"')], createdAtMs: 1000, wakeAtMs: null };
  return { ...identity, queue: null, queueKey: null, ...summary(), ...log, ...fields };
}

export function append({ id, serial, epoch, length }: RunRow, fields: Partial<Append> = {}): Append {
  return { type: "append", runId: id, serial, epoch, from: length, entries: [entry('"next"')], atMs: 2000, ...fields };
}

export function release(run: RunRow, status: Status, terms: Partial<Release> = {}): Append {
  return append(run, { summary: summary({ status }), release: { wakeAtMs: null, ...terms } });
}

export function acquire(runId: string, fields: Partial<Acquire> = {}): Acquire {
  return { type: "acquire", runId, lease: OTHER, ...fields };
}

export function post(runId: string, key: string | null, body = "{}"): Post {
  return { type: "post", mail: { runId, key, body } };
}

export function outcome(receipt: Receipt): string {
  return receipt.ok ? "ok" : receipt.refusal;
}

/** Asserts on the named fields only. */
export function assertHas<Value extends object>(actual: Value | undefined, expected: Partial<Value>): void {
  assert.ok(actual);
  const named = Object.keys(expected).map((field) => [field, actual[field as keyof Value]]);
  assert.deepEqual(Object.fromEntries(named), expected);
}

/** Rows may have no prototype, which strict equality would hold against them. */
export function assertSame(actual: unknown, expected: unknown): void {
  assert.deepEqual(structuredClone(actual), expected);
}

export async function eventually(holds: () => boolean): Promise<void> {
  for (const deadline = Date.now() + 20_000; !holds(); await delay(5)) assert.ok(Date.now() < deadline, "timed out");
}

/** A store, with short ways to say what the checks say often. */
export class Probe {
  readonly raw: Store;

  constructor(store: Store) {
    this.raw = store;
  }

  /** Commits the changes as one batch, and asserts the outcome of each. */
  async expect(outcomes: string[], changes: Change[]): Promise<void> {
    assert.deepEqual((await this.raw.commit(changes)).map(outcome), outcomes);
  }

  async one(change: Change): Promise<Receipt> {
    const receipts = await this.raw.commit([change]);
    assert.equal(receipts.length, 1);
    return receipts[0] as Receipt;
  }

  async stored(change: Change): Promise<Receipt & { ok: true }> {
    const receipt = await this.one(change);
    assert.ok(receipt.ok, `refused as ${outcome(receipt)}`);
    return receipt;
  }

  async add(...runs: NewRun[]): Promise<void> {
    await this.stored({ type: "write", create: runs });
  }

  async own(id: string, fields: Partial<NewRun> = {}, lease = LEASE): Promise<RunRow> {
    await this.stored({ type: "create", run: newRun(id, fields), lease });
    return this.row(id);
  }

  async row(id: string): Promise<RunRow> {
    const run = await this.raw.run(id);
    assert.ok(run, `run ${id} is missing`);
    return run;
  }

  async ids(query: Partial<RunQuery>): Promise<string[]> {
    return (await this.raw.runs({ limit: 1000, ...query })).map((run) => run.id);
  }

  async texts(id: string): Promise<string[]> {
    return (await this.raw.entries(id, 0, Number.MAX_SAFE_INTEGER)).map(({ text }) => text);
  }

  async bodies(id: string): Promise<string[]> {
    return (await this.raw.mail(id)).map(({ body }) => body);
  }
}
