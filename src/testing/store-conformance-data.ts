import assert from "node:assert/strict";
import { hash } from "node:crypto";
import type { Change, Extras } from "../store/changes.ts";
import type { NewBlob, RecordWrite } from "../store/rows.ts";
import {
  acquire,
  append,
  assertHas,
  assertSame,
  type Checks,
  entry,
  newRun,
  outcome,
  post,
  release,
  summary,
} from "./store-conformance-kit.ts";

const AWKWARD = [
  "controls \u0001 and \u00020 and \u0002",
  `'"\\ {a,"b"} $1 %_ ? keelson.runs`,
  "NULL",
  "é 日本 🙂 \u2028\r\n\t",
];

const write = (...records: RecordWrite[]): Change => ({ type: "write", records });
const blob = (name: string, runId: string, ...bytes: number[]): NewBlob => ({
  hash: name,
  runId,
  bytes: new Uint8Array(bytes),
});

/** Text that does not compress. */
function noise(length: number): string {
  return Array.from({ length: length / 64 }, (_, index) => hash("sha256", String(index))).join("");
}

export const DATA_CHECKS: Checks = {
  async "extras are stored with any change, or not at all"(store) {
    const run = await store.own("owned");
    await store.add(newRun("idle"), newRun("inbox"));
    const extras = (name: string): Extras => ({
      create: [newRun(name)],
      send: [{ runId: "inbox", key: null, body: `"${name}"` }],
      records: [{ key: name, value: "v" }],
      blobs: [blob(name, "owned", 1)],
    });
    const kinds: Change[] = [{ type: "create", run: newRun("new") }, acquire("idle"), append(run), post("owned", "k")];
    const withExtras = (prefix: string): Change[] => kinds.map((kind) => ({ ...kind, ...extras(prefix + kind.type) }));
    await store.expect(["ok", "ok", "ok", "ok"], withExtras("yes "));
    await store.expect(["exists", "held", "fenced", "duplicate"], withExtras("no "));
    const bodies = await store.bodies("inbox");
    for (const name of kinds.flatMap(({ type }) => [`yes ${type}`, `no ${type}`])) {
      const found = [await store.raw.run(name), await store.raw.record(name), await store.raw.blob(name)];
      assert.deepEqual([...found.map(Boolean), bodies.includes(`"${name}"`)], Array(4).fill(name.startsWith("yes")));
    }
  },

  async "records count their writes, in order"(store) {
    await store.stored(write({ key: "k", value: "1", runId: "r" }, { key: "k", value: "", runId: "s" }));
    assertSame(await store.raw.record("k"), { key: "k", value: "", version: 2, runId: "s" });
    await store.stored(write({ key: "k", value: null }, { key: "k", value: "3" }, { key: "never", value: null }));
    assertSame(await store.raw.record("k"), { key: "k", value: "3", version: 1, runId: null });
    await store.stored(write({ key: "k", value: null }));
    assert.equal(await store.raw.record("k"), undefined);
  },

  async "a stale version refuses the whole change"(store) {
    const swap = (ifVersion: number): Change => write({ key: "k", value: `after ${ifVersion}`, ifVersion });
    await store.expect(["conflict", "ok", "conflict", "ok"], [swap(1), swap(0), swap(0), swap(1)]);
    const run = await store.own("r");
    const records = [
      { key: "other", value: "v" },
      { key: "k", value: null, ifVersion: 1 },
    ];
    await store.expect(["conflict"], [append(run, { records })]);
    assertSame(await store.row("r"), run);
    assertSame(await store.raw.records(""), [{ key: "k", value: "after 1", version: 2, runId: null }]);
  },

  async "of swaps that race, one wins"(store, connect) {
    const stores = [store, await connect(), await connect()];
    for (const ifVersion of [0, 1, 2]) {
      const receipts = await Promise.all(stores.map((each) => each.one(write({ key: "k", value: "v", ifVersion }))));
      assert.deepEqual(receipts.map(outcome).sort(), ["conflict", "conflict", "ok"]);
    }
  },

  async "records are listed by prefix, in byte order, a page at a time"(store) {
    const inside = ["p/", "p/B", "p/_", "p/a", "p/\uffff", "p/🙂", "p/\u{10ffff}z"];
    await store.stored(write(...["p", "p0", "P/a", ...inside.toReversed()].map((key) => ({ key, value: "v" }))));
    const keys = async (prefix: string, page?: { after?: string; limit?: number }): Promise<string[]> =>
      (await store.raw.records(prefix, page)).map(({ key }) => key);
    assert.deepEqual(await keys("p/"), inside);
    assert.deepEqual(await keys("p/", { after: "p/B", limit: 2 }), ["p/_", "p/a"]);
    assert.deepEqual(await keys("p/", { after: "a", limit: 1 }), ["p/"]);
    assert.deepEqual([await keys("p/_"), await keys("p%")], [["p/_"], []]);
  },

  async "blobs keep their bytes"(store) {
    const blobs = [blob("all", "r", ...Array(256).keys()), blob("empty", "r"), blob("one", "r", 0)];
    await store.stored({ type: "write", create: [newRun("r")], blobs: [...blobs, ...blobs] });
    for (const { hash, bytes } of blobs) assert.deepEqual([...((await store.raw.blob(hash)) ?? [-1])], [...bytes]);
    assert.deepEqual((await store.raw.blobsOf("r")).sort(), ["all", "empty", "one"]);
    assert.equal(await store.raw.blob("other"), undefined);
  },

  async "removing a run takes all that is only its own"(store) {
    const labels = { team: "x" };
    const run = await store.own("r", { labels });
    await store.add(newRun("s", { labels }));
    await store.raw.commit([post("r", "decided"), post("r", "k"), post("r", null), post("s", null)]);
    const records = ["r", "s", undefined].map((runId) => ({ key: `of ${runId}`, value: "v", runId }));
    const blobs = [blob("own", "r", 1), blob("shared", "r", 2), blob("shared", "s", 2)];
    await store.stored(append(run, { records, blobs, consume: [Number((await store.raw.mail("r"))[0]?.id)] }));
    assertSame(await store.raw.remove(["r", "missing"]), { blobs: 1 });
    assert.deepEqual([await store.raw.run("r"), await store.raw.blob("own")], [undefined, undefined]);
    assert.equal((await store.raw.records("of ")).map(({ key }) => key).join(), "of s,of undefined");
    await store.add(newRun("r", { entries: [entry("0")] }));
    assert.deepEqual([await store.texts("r"), await store.ids({ labels })], [["0"], ["s"]]);
    assertSame([await store.raw.mail("r"), await store.raw.decisions("r"), await store.raw.blobsOf("r")], [[], [], []]);
    assert.equal((await store.bodies("s")).length, 1);
    assertSame(await store.raw.remove(["s"]), { blobs: 1 });
  },

  async "a blob that gains a holder while its last one goes is kept"(store, connect) {
    const other = await connect();
    for (let round = 0; round < 10; round++) {
      const hold = (id: string): Change => ({ type: "create", run: newRun(id), blobs: [blob(`b${round}`, id, 1)] });
      await store.stored(hold(`old ${round}`));
      await Promise.all([other.stored(hold(`new ${round}`)), store.raw.remove([`old ${round}`])]);
      assert.ok(await store.raw.blob(`b${round}`));
    }
  },

  async "JSON keeps its exact text, however large"(store) {
    const texts = ['{"z":18446744073709551615, "a":1.0,"a":"\\u0000\\ud800\\\\"}', `["é${noise(320_000)}",{"k":"v"}]`];
    for (const [at, text] of texts.entries()) {
      const id = `r${at}`;
      const run = await store.own(id, { entries: [entry(text)], detail: text });
      await store.stored(append(run, { entries: [entry(text)], summary: summary({ detail: text }) }));
      await store.stored(post(id, "k", text));
      assert.deepEqual([(await store.row(id)).detail, ...(await store.bodies(id))], [text, text]);
      await store.stored(release(await store.row(id), "completed", { result: text }));
      assertSame(await store.raw.entries(id, 0, 2), [entry(text), entry(text)]);
      assert.deepEqual([await store.raw.result(id), (await store.raw.decisions(id))[0]?.body], [text, text]);
    }
  },

  async "any name, label or key stays text"(store) {
    for (const text of AWKWARD) {
      const names = { name: text, route: text, requestIds: [text] };
      const fields = { ...names, queue: text, queueKey: text, labels: { [text]: text } };
      await store.add(newRun(text, { ...fields, wakeAtMs: 0 }));
      assertHas((await store.raw.due({ nowMs: 0, routes: [text], queue: text, limit: 9 }))[0], { id: text, ...fields });
      await store.stored(acquire(text, { limits: { perKey: 1 } }));
      await store.stored(append(await store.row(text), { summary: summary(names) }));
      assert.deepEqual(await store.ids({ ids: [text], name: text, labels: { [text]: text } }), [text]);
      await store.stored({ ...post(text, text), records: [{ key: text, value: text, runId: text }] });
      await store.expect(["duplicate"], [post(text, text)]);
      assertHas((await store.raw.mail(text))[0], { key: text });
      assertSame(await store.raw.records(text), [{ key: text, value: text, version: 1, runId: text }]);
    }
  },

  async "a NUL does not cut a name short"(store) {
    await store.stored({ type: "create", run: newRun("r"), records: [{ key: "k", value: "v" }] });
    assert.deepEqual([await store.raw.run("r\0x"), await store.raw.record("k\0x")], [undefined, undefined]);
    assert.deepEqual(await store.ids({ name: "job\0x" }), []);
    await store.expect(["missing", "ok"], [post("r\0x", null), write({ key: "k\0x", value: "w", ifVersion: 0 })]);
  },

  async "long keys that differ only at the end stay apart"(store) {
    const [a, b] = [`${noise(6400)}a`, `${noise(6400)}b`];
    await store.add(newRun("r", { queue: "q", queueKey: a, labels: { [a]: a } }));
    const swap = (key: string): Change => write({ key, value: key.slice(-1), ifVersion: 0 });
    await store.expect(["ok", "ok"], [post("r", b), swap(b)]);
    await store.expect(["ok", "ok", "duplicate", "conflict"], [post("r", a), swap(a), post("r", b), swap(b)]);
    assert.equal((await store.raw.records(noise(6400))).map(({ value }) => value).join(), "a,b");
    assert.deepEqual([await store.ids({ labels: { [a]: a } }), await store.ids({ labels: { [a]: b } })], [["r"], []]);
  },

  async "a batch is not altered, so it can be sent again"(store) {
    const run = await store.own("r");
    const changes = [post("r", "k"), append(run, { entries: [entry(`"${noise(320_000)}"`)], blobs: [] })];
    const before = structuredClone(changes);
    await store.expect(["ok", "ok"], changes);
    assert.deepEqual(changes, before);
  },
};
