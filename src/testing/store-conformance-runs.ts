import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import type { Change } from "../store/changes.ts";
import { ENDED_STATUSES, type StoredEntry } from "../store/rows.ts";
import {
  acquire,
  append,
  assertHas,
  assertSame,
  type Checks,
  entry,
  LAPSED,
  LEASE,
  newRun,
  OTHER,
  outcome,
  release,
  summary,
} from "./store-conformance-kit.ts";

const EDITED = summary({ name: "n", definition: "d", key: "k", route: "r", requestIds: ["q"], tokens: 2 ** 40 });

export const RUN_CHECKS: Checks = {
  async "a new run reads back whole"(store) {
    const fields = {
      parentId: "p",
      rootId: "root",
      queue: "q",
      queueKey: "k",
      labels: { z: "1", a: "2" },
      wakeAtMs: 7,
    };
    const { entries, ...run } = newRun("r", { ...EDITED, ...fields, costUsd: 0.1 + 0.2 });
    entries.push(entry('"second"'));
    const receipt = await store.stored({ type: "create", run: { ...run, entries } });
    const row = await store.row("r");
    const log = { length: 2, head: entry('"second"').hash, ownedFrom: 2, updatedAtMs: 1000 };
    assertSame(row, { ...run, ...log, serial: row.serial, epoch: 0, owner: null, leaseLapsed: false });
    assertSame(receipt, { ok: true, run: row });
    assert.deepEqual(Object.keys(row.labels), ["z", "a"]);
    assertSame(await store.raw.entries("r", 0, 10), entries);
    assert.equal(await store.raw.result("r"), undefined);
    assert.equal(await store.raw.run("other"), undefined);
  },

  async "a run can arrive already ended"(store) {
    await store.add(newRun("r", { status: "completed", result: "42", updatedAtMs: 5000 }));
    assertHas(await store.row("r"), { status: "completed", updatedAtMs: 5000 });
    assert.equal(await store.raw.result("r"), "42");
  },

  async "a run created with a lease is born owned"(store) {
    const { run } = await store.stored({ type: "create", run: newRun("r", { wakeAtMs: 0 }), lease: LEASE });
    assertHas(run, { epoch: 1, owner: "a", status: "running", wakeAtMs: null, leaseLapsed: false, ownedFrom: 1 });
    assertSame(await store.row("r"), run);
  },

  async "the runs that an append with a lease creates are born owned"(store) {
    await store.add(newRun("taken"));
    const parent = await store.own("parent");
    const create = ["a", "taken", "b"].map((id) => newRun(id, { parentId: "parent", wakeAtMs: 0 }));
    await store.expect(["fenced"], [append({ ...parent, epoch: 2 }, { create, lease: LEASE })]);
    const { born } = await store.stored(append(parent, { create, lease: LEASE }));
    assertSame(born, [await store.row("a"), await store.row("b")]);
    assertHas(born?.[0], { epoch: 1, owner: "a", status: "running", wakeAtMs: null, leaseLapsed: false, ownedFrom: 1 });
    assertHas(await store.row("taken"), { epoch: 0, owner: null });
    const last = { ...release(await store.row("parent"), "waiting"), create: [newRun("c")], lease: LEASE };
    assertSame(await store.one(last), { ok: true, released: true, born: [await store.row("c")] });
  },

  async "any stretch of a log reads back, whatever the sizes of its entries and commits"(store) {
    const noise = (length: number): string =>
      createHash("shake256", { outputLength: length }).update(`${length}`).digest("base64");
    const texts = [0, 9, 300, 300, 300, 760, 9, 1500, 2900, 9, 5000, 9, 9].map(
      (length) => `"${length && noise(length)}"`,
    );
    const log = ['"start"', ...texts, "\u0006", "1", ...texts].map(entry);
    let run = await store.own("r");
    for (let size = 1; run.length < log.length; size++) {
      await store.stored(append(run, { entries: log.slice(run.length, run.length + size) }));
      run = await store.row("r");
      assert.equal(run.head, log[run.length - 1]?.hash);
    }
    for (let from = 0; from <= log.length; from++) {
      for (const limit of [1, 2, 100])
        assertSame(await store.raw.entries("r", from, limit), log.slice(from, from + limit));
    }
  },

  async "whoever takes a run from its owner finds all that the owner appended"(store) {
    await store.stored(append(await store.own("r", {}, LAPSED), { atMs: 5000 }));
    const end = { length: 2, head: entry('"next"').hash };
    assert.deepEqual(await store.ids({ updatedBeforeMs: 5000 }), []);
    const { run } = await store.stored(acquire("r"));
    assertHas(run, { ...end, ownedFrom: 2, updatedAtMs: 5000 });
    assertSame(await store.row("r"), run);
    await store.stored({ ...release(await store.row("r"), "waiting"), entries: [] });
    assertHas(await store.row("r"), { ...end, owner: null });
  },

  async "a taken id refuses a create and is left alone by an extra"(store) {
    const create = (name: string): Change => ({ type: "create", run: newRun("r", { name }) });
    await store.expect(["ok", "exists"], [create("first"), create("second")]);
    await store.expect(["exists"], [create("third")]);
    await store.add(newRun("r", { name: "fourth", entries: [entry("4")] }), newRun("s"));
    assertHas(await store.row("r"), { name: "first" });
    assert.deepEqual(await store.texts("r"), ['"start"']);
    assert.deepEqual(await store.ids({}), ["s", "r"]);
  },

  async "serials rise and are never used again"(store) {
    await store.add(newRun("z"), newRun("m"), newRun("a"));
    assert.deepEqual(await store.ids({ oldestFirst: true }), ["z", "m", "a"]);
    const last = await store.row("a");
    await store.raw.remove(["a"]);
    assert.ok((await store.own("a")).serial > last.serial);
    await store.expect(["fenced"], [append({ ...last, epoch: 1 })]);
  },

  async "an append extends the log and moves the head"(store) {
    const run = await store.own("r");
    await store.stored(append(run, { entries: [entry("1"), entry("2"), entry("3")], atMs: 3000 }));
    assertHas(await store.row("r"), { length: 4, head: entry("3").hash, updatedAtMs: 3000, ownedFrom: 1 });
    assertSame(await store.raw.entries("r", 1, 2), [entry("1"), entry("2")]);
    assertSame(await store.raw.entries("r", 4, 2), []);
    assertSame(await store.raw.entries("other", 0, 2), []);
    await store.stored(append(await store.row("r"), { entries: [] }));
    assertHas(await store.row("r"), { length: 4, head: entry("3").hash });
  },

  async "an append is fenced by owner, epoch and position, and spares the rest of its batch"(store) {
    // A store may take a batch of nothing but appends by a path of its own.
    for (const [id, beside] of [["plain", []] as const, ["mixed", [{ type: "write" }]] as const]) {
      await store.add(newRun(`${id} idle`));
      const [run, later] = [await store.own(id), await store.own(`${id} later`)];
      const wrong = [{ epoch: 0 }, { epoch: 2 }, { from: 0 }, { from: 2 }].map((fields) => append(run, fields));
      const good = [append(run, { entries: [entry("1")] }), append(run, { from: 2, entries: [entry("2")] })];
      for (const alone of [...wrong, append(await store.row(`${id} idle`))]) await store.expect(["fenced"], [alone]);
      await store.expect(
        ["ok", "fenced", "fenced", "fenced", "fenced", "fenced", "ok", "ok", "fenced", ...beside.map(() => "ok")],
        [append(later), ...wrong, append(await store.row(`${id} idle`)), ...good, append(run), ...beside],
      );
      assert.deepEqual(await store.texts(id), ['"start"', "1", "2"]);
      assert.deepEqual(await store.texts(later.id), ['"start"', '"next"']);
    }
  },

  async "in a large batch of appends to different runs, each is judged and stored by itself"(store) {
    const ids = Array.from({ length: 250 }, (_, index) => `r${index}`);
    await store.raw.commit(ids.map((id) => ({ type: "create", run: newRun(id), lease: LEASE })));
    const runs = await store.raw.runs({ limit: 250 });
    const faults = [{ epoch: 2 }, { from: 2 }];
    const entriesOf = (at: number): StoredEntry[] => [entry(`"${at}"`), entry('"é \\n"')].slice(0, at % 3);
    await store.expect(
      runs.map((_, at) => (faults[at % 7] ? "fenced" : "ok")),
      runs.map((run, at) =>
        append(run, { entries: entriesOf(at), summary: summary({ tokens: at }), ...faults[at % 7] }),
      ),
    );
    await Promise.all(
      runs.map(async ({ id }, at) => {
        const log = [entry('"start"'), ...(faults[at % 7] ? [] : entriesOf(at))];
        assertHas(await store.row(id), { length: log.length, head: log.at(-1)?.hash, tokens: faults[at % 7] ? 0 : at });
        assertSame(await store.raw.entries(id, 0, 9), log);
      }),
    );
  },

  async "a summary's status counts only on release"(store) {
    const edited = { ...EDITED, costUsd: 1e-7, detail: '{"b":1,"a":2}', status: "waiting" as const };
    assertSame(await store.one(append(await store.own("r"), { summary: edited })), { ok: true });
    assertHas(await store.row("r"), { ...edited, status: "running" });
    const leave = append(await store.row("r"), { summary: edited, release: { wakeAtMs: 9000 } });
    assertSame(await store.one(leave), { ok: true, released: true });
    assertHas(await store.row("r"), { ...edited, owner: null, wakeAtMs: 9000, epoch: 1, length: 3 });
    await store.expect(["fenced"], [append(await store.row("r"))]);
  },

  async "a result is kept until the next release"(store) {
    await store.stored(release(await store.own("r"), "failed", { result: '"no"' }));
    await store.stored(acquire("r", { reopen: true }));
    assert.equal(await store.raw.result("r"), '"no"');
    await store.stored(release(await store.row("r"), "waiting"));
    assert.equal(await store.raw.result("r"), undefined);
  },

  async "acquiring raises the epoch and clears the wake time"(store) {
    await store.add(newRun("r", { wakeAtMs: 50, status: "waiting" }));
    const receipt = await store.stored(acquire("r"));
    assertHas(receipt.run, { epoch: 1, owner: "b", status: "running", wakeAtMs: null });
    assertSame(receipt, { ok: true, run: await store.row("r") });
  },

  async "a live lease holds, unless its owner is named as dead"(store) {
    await store.stored(append(await store.own("r")));
    const before = await store.row("r");
    await store.expect(
      ["held", "held", "held", "missing"],
      [acquire("r"), acquire("r", { lease: LEASE }), acquire("r", { replacing: "c" }), acquire("other")],
    );
    const receipt = await store.stored(acquire("r", { replacing: "a" }));
    assertSame(receipt.displaced, { owner: "a", ownedFrom: 1 });
    assertHas(receipt.run, { epoch: 2, owner: "b", ownedFrom: 2 });
    await store.expect(["fenced"], [append(before)]);
  },

  async "a lapsed lease can be taken, whatever is due"(store) {
    assertHas(await store.own("r", {}, LAPSED), { leaseLapsed: true });
    const receipt = await store.stored(acquire("r", { dueAtMs: 0 }));
    assertSame(receipt.displaced, { owner: "a", ownedFrom: 1 });
    assertHas(await store.row("r"), { owner: "b", leaseLapsed: false });
  },

  async "an ended run is taken only to reopen it"(store) {
    for (const status of ENDED_STATUSES) {
      await store.add(newRun(status, { status }));
      await store.expect(["ended", "ok"], [acquire(status), acquire(status, { reopen: true })]);
    }
  },

  async "a run that is not due is left"(store) {
    await store.add(newRun("timed", { wakeAtMs: 50 }), newRun("parked"));
    await store.expect(
      ["not_due", "not_due", "ok"],
      [acquire("parked", { dueAtMs: 99 }), acquire("timed", { dueAtMs: 49 }), acquire("timed", { dueAtMs: 50 })],
    );
  },

  async "limits count the owned runs of a queue and of a key"(store) {
    const keys = { a1: "a", a2: "a", b1: "b", none1: null, none2: null, c1: "c" };
    await store.add(...Object.entries(keys).map(([id, queueKey]) => newRun(id, { queue: "q", queueKey })));
    await store.own("elsewhere", { queue: "other", queueKey: "a" });
    const take = (id: string, lease = OTHER): Change => acquire(id, { lease, limits: { concurrency: 4, perKey: 1 } });
    await store.expect(["ok", "full"], [take("a1", LAPSED), take("a2")]);
    await store.expect(
      ["full", "ok", "ok", "ok", "full"],
      ["a2", "b1", "none1", "none2", "c1"].map((id) => take(id)),
    );
    await store.expect(["full"], [take("c1")]);
    // An orphan does not count against itself.
    await store.expect(["ok"], [take("a1")]);
    await store.expect(["ok", "ok"], [release(await store.row("a1"), "waiting"), take("a2")]);
  },

  async "renewal extends only the leases that the owner still has"(store) {
    for (const id of ["kept", "unnamed", "taken", "released"]) await store.own(id, {}, LAPSED);
    await store.expect(["ok", "ok"], [acquire("taken"), release(await store.row("released"), "waiting")]);
    assert.deepEqual(await store.raw.renew(LEASE, ["taken", "kept", "released", "missing"]), ["kept"]);
    assert.deepEqual(await store.raw.renew(LEASE, []), []);
    assertHas(await store.row("kept"), { leaseLapsed: false, epoch: 1 });
    assertHas(await store.row("unnamed"), { leaseLapsed: true });
    assertHas(await store.row("released"), { leaseLapsed: false, owner: null });
    const owners = (await store.raw.owners()).sort((a, b) => a.owner.localeCompare(b.owner));
    assertSame(owners, [
      { owner: "a", leaseLapsed: true },
      { owner: "b", leaseLapsed: false },
    ]);
  },

  async "changes see the earlier ones of their batch"(store) {
    const [created, taken] = await store.raw.commit([{ type: "create", run: newRun("r") }, acquire("r")]);
    assertHas(created?.ok ? created.run : undefined, { epoch: 0, owner: null });
    assertHas(taken?.ok ? taken.run : undefined, { epoch: 1, owner: "b" });
    assert.deepEqual(await store.raw.commit([]), []);
  },

  async "of connections that race, one creates, one acquires and one appends"(store, connect) {
    const stores = [store, await connect(), await connect()];
    const race = async (change: Change): Promise<string[]> =>
      (await Promise.all(stores.map((each) => each.one(change)))).map(outcome).sort();
    for (const id of ["r", "s", "t"]) {
      assert.deepEqual(await race({ type: "create", run: newRun(id) }), ["exists", "exists", "ok"]);
      assert.deepEqual(await race(acquire(id)), ["held", "held", "ok"]);
      assert.deepEqual(await race(append(await store.row(id))), ["fenced", "fenced", "ok"]);
    }
  },

  async "a limit holds across connections"(store, connect) {
    const ids = Array.from({ length: 12 }, (_, index) => `r${index}`);
    await store.add(...ids.map((id) => newRun(id, { queue: "q" })));
    const other = await connect();
    await Promise.all(ids.map((id, at) => (at % 2 ? store : other).one(acquire(id, { limits: { concurrency: 3 } }))));
    assert.equal((await store.ids({ statuses: ["running"] })).length, 3);
  },
};
