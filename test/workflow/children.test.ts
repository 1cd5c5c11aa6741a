import { KeelsonError, workflow } from "keelson";
import { expect, test } from "vitest";
import { crashTest, gate, world } from "../support/engine.ts";

const paying = (paid, name) =>
  workflow({ name: "pay one", run: (ctx) => ctx.sleep("1h").then(() => ctx.step("pay", () => void paid.push(name))) });

test("children that share a name keep their own code, across a crash at any point", async () => {
  const paid = [];
  const payroll = workflow({
    name: "payroll",
    run: (ctx) => Promise.all(["a", "b"].map((name) => ctx.child(paying(paid, name), null))),
  });
  const report = await crashTest(payroll, {
    reset: () => paid.splice(0),
    check: () => expect(paid.toSorted()).toEqual(["a", "b"]),
  });
  expect(report.problems).toEqual([]);
});

test("the children of two parents are not confused after a restart, which replays each parent once for them", async () => {
  const { open, kill, clock } = await world();
  const paid = [];
  let replays = 0;
  const definitions = ["a", "b"].map((name) => {
    const child = paying(paid, name);
    return workflow({ name, run: (ctx) => ++replays && Promise.all([1, 2, 3, 4].map((n) => ctx.child(child, n))) });
  });
  const first = await open();
  for (const parent of definitions) await (await first.start(parent)).wait({ until: "parked" });
  await kill(first);
  await clock.advance("1h");
  replays = 0;
  let replaysWhenPaid;
  paid.push = (name) => {
    replaysWhenPaid ??= replays;
    return Array.prototype.push.call(paid, name);
  };
  const second = await open({ definitions });
  for (const { id } of (await second.list({ parentId: null })).runs) await second.run(id).result();
  expect([paid.toSorted().join(""), replaysWhenPaid <= 2]).toEqual(["aaaabbbb", true]);
});

test("a run stays with the object that started it, until another is loaded under its name", async () => {
  const { open, clock } = await world();
  const engine = await open();
  const paid = [];
  for (const name of ["a", "b"]) await engine.start(paying(paid, name));
  await clock.advance("1h");
  await engine.start(paying(paid, "old"));
  await clock.settle();
  engine.load(paying(paid, "new"));
  await clock.advance("1h");
  expect(paid.toSorted()).toEqual(["a", "b", "new"]);
});

async function turns(count) {
  for (let turn = 0; turn < count; turn++) await new Promise(setImmediate);
}

function family() {
  const sent = [];
  const child = workflow({ name: "child", run: (ctx, n) => ctx.step("send", () => sent.push(n) && n) });
  const parent = workflow({ name: "parent", run: (ctx) => Promise.all([1, 2, 3].map((n) => ctx.child(child, n))) });
  return { sent, parent };
}

/** A store whose first commit of children lands and then fails. `meanwhile` runs between the two. */
function losingBirth(store, meanwhile = () => {}) {
  let isLost = false;
  const commit = async (changes) => {
    const receipts = await store.commit(changes);
    const children = changes.find(({ create }) => create)?.create;
    if (isLost || !children) return receipts;
    isLost = true;
    await meanwhile(children);
    throw new KeelsonError("store_unavailable", { message: "The connection broke." });
  };
  return { ...store, commit };
}

test.each([
  [1000, 0],
  [2, 3],
])("with %i slots, %i of three children wait for the dispatcher", async (concurrency, waiting) => {
  const { open, store } = await world();
  const acquired = new Set();
  const commit = (changes) => {
    for (const { type, runId } of changes) if (type === "acquire" && runId !== "parent") acquired.add(runId);
    return store.commit(changes);
  };
  const engine = await open({ concurrency, store: { ...store, commit } });
  expect(await (await engine.start(family().parent, null, { id: "parent" })).result()).toEqual([1, 2, 3]);
  expect(acquired.size).toBe(waiting);
});

test("children whose creation landed unconfirmed start without waiting for a lease, and once", async () => {
  const { open, store } = await world();
  const { sent, parent } = family();
  const engine = await open({ store: losingBirth(store) });
  expect(await (await engine.start(parent)).result()).toEqual([1, 2, 3]);
  expect(sent.toSorted()).toEqual([1, 2, 3]);
});

test("a child that is cancelled before its creation is confirmed runs none of its code", async () => {
  const { open, store } = await world();
  const { sent, parent } = family();
  const other = await open({ recover: false });
  const noticed = gate();
  const mailed = async (owner) => {
    const ids = await store.mailed(owner);
    if (ids.length > 0) setImmediate(noticed.open);
    return ids;
  };
  const cancelFirst = ([{ id }]) =>
    other
      .run(id)
      .cancel()
      .then(() => noticed.opened);
  const engine = await open({ store: { ...losingBirth(store, cancelFirst), mailed } });
  await expect((await engine.start(parent)).result()).rejects.toMatchObject({ code: "run_cancelled" });
  expect(sent).not.toContain(1);
});

test("a child starts although a renewal finds its parent parked before that commit is confirmed", async () => {
  const { open, store, clock } = await world();
  const [begun, working, blocked, busy, parked, confirmed] = Array.from({ length: 6 }, gate);
  const commit = async (changes) => {
    if (changes.some(({ run }) => run?.id === "other")) await (blocked.open() ?? busy.opened);
    const receipts = await store.commit(changes);
    if (!changes.some(({ create, release }) => create && release)) return receipts;
    parked.open();
    return confirmed.opened.then(() => receipts);
  };
  const engine = await open({ store: { ...store, commit } });
  const child = workflow({ name: "child", run: () => "born" });
  const run = (ctx) => ctx.step("first", () => begun.open() ?? working.opened).then(() => ctx.child(child, null));
  const parent = await engine.start(workflow({ name: "parent", run }));
  // Another commit keeps the committer busy, so that the parent creates its child and parks in one.
  await begun.opened;
  void engine.start(child, null, { id: "other" });
  await blocked.opened;
  working.open();
  await turns(3);
  busy.open();
  await parked.opened;
  await clock.advance("6s");
  confirmed.open();
  expect(await parent.result()).toBe("born");
});

test("an abandon is carried out although the first search for the run's children fails", async () => {
  const { open, store } = await world();
  const begun = gate();
  let failures = 0;
  const runs = (query) =>
    query.parentId && query.statuses && failures++ === 0
      ? Promise.reject(new KeelsonError("store_unavailable", { message: "The connection broke." }))
      : store.runs(query);
  const engine = await open({ store: { ...store, runs }, onError: () => {} });
  const stuck = (ctx) => ctx.step("stuck", () => begun.open() ?? gate().opened);
  const { id } = await engine.start(workflow({ name: "stuck", run: stuck }));
  await begun.opened;
  const other = await open({ recover: false });
  const abandoning = other.run(id).abandon();
  await expect.poll(() => failures, { timeout: 20_000 }).toBeGreaterThan(0);
  // Any commit makes the owner look at its mail again.
  await other.start(family().parent);
  await abandoning;
  await expect(other.run(id).result()).rejects.toMatchObject({ code: "run_abandoned" });
});

test("new children do not pass a run that is waiting for a slot", async () => {
  const { open, store, clock } = await world();
  const order = [];
  const [hogging, spawning, scanning] = [gate(), gate(), gate()];
  const note = (name) => workflow({ name, run: (ctx) => ctx.step("note", () => order.push(name)) });
  let isScanSlow = false;
  const due = (query) => (isScanSlow ? scanning.opened.then(() => store.due(query)) : store.due(query));
  const engine = await open({ concurrency: 2, store: { ...store, due } });
  const hog = await engine.start(workflow({ name: "hog", run: (ctx) => ctx.step("hog", () => hogging.opened) }));
  const child = note("child");
  const run = (ctx) => ctx.step("wait", () => spawning.opened).then(() => ctx.child(child, null));
  const parent = await engine.start(workflow({ name: "parent", run }));
  await engine.start(note("older"));
  await clock.settle();
  isScanSlow = true;
  hogging.open();
  await hog.result();
  spawning.open();
  await expect.poll(async () => (await engine.list({ parentId: parent.id })).runs.length, { timeout: 20_000 }).toBe(1);
  scanning.open();
  await parent.result();
  expect(order).toEqual(["older", "child"]);
});
