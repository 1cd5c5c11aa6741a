import { open, workflow } from "keelson";
import { openPostgresStore } from "keelson/postgres";
import pg from "pg";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { newRun, post } from "../../src/testing/store-conformance-kit.ts";
import { eventsOf } from "../support/engine.ts";
import { lacksPostgres, newPostgresStore, postgresUrl, sql } from "../support/postgres.ts";
import { startProxy } from "../support/postgres-proxy.js";

const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 10 });
const create = (id, fields) => ({ type: "create", run: newRun(id, { wakeAtMs: 0, ...fields }) });

/** The store's delivery with no kernel behind it, so that no scan can stand in for pg-boss. */
async function setUp() {
  const { url, schema } = newPostgresStore();
  const connect = async () => {
    const store = await openPostgresStore(url);
    onTestFinished(() => store.close());
    return store;
  };
  const work = async (overrides = {}) => {
    const heard = [];
    const { offer = () => "done", ...rest } = overrides;
    const worker = {
      routes: () => ["workflow/job"],
      freeSlots: () => 10,
      offer: async (id) => heard.push(id) && offer(id),
      tick: async (key) => void heard.push(`tick ${key}`),
      ...rest,
    };
    return { heard, delivery: await (await connect()).deliver(worker) };
  };
  const table = `${schema}_jobs.job`;
  return { store: await connect(), work, table, jobs: () => sql(`SELECT state, group_id FROM ${table}`) };
}

describe.skipIf(lacksPostgres())("pg-boss", () => {
  test("gives a worker the starts and mail of its own routes, and keeps no finished job", async () => {
    const { store, work, jobs } = await setUp();
    const { heard } = await work();
    await store.commit([create("other", { route: "unloaded" }), create("a"), create("asleep", { wakeAtMs: null })]);
    await until(() => heard.length === 1);
    await store.commit([post("asleep", null)]);
    await until(async () => heard.length === 2 && (await jobs()).length === 1);
    expect(heard).toEqual(["a", "asleep"]);
  });

  test("gets a job only if its change is stored, and the reverse", async () => {
    const { store, jobs, table } = await setUp();
    await store.commit([create("a"), create("a")]);
    expect(await jobs()).toHaveLength(1);
    await sql(`ALTER TABLE ${table} ADD CONSTRAINT broken CHECK (false) NOT VALID`);
    onTestFinished(() => sql(`ALTER TABLE ${table} DROP CONSTRAINT broken`).then(() => {}));
    await expect(store.commit([create("b")])).rejects.toMatchObject({ code: "store_failed" });
    expect(await store.run("b")).toBeUndefined();
  });

  test("fails a commit whose job gets no answer, so that the commits behind it can go on", async () => {
    const { store, table } = await setUp();
    await store.commit([create("a")]);
    const blocker = new pg.Client(postgresUrl);
    await blocker.connect();
    onTestFinished(() => blocker.end());
    await blocker.query(`BEGIN; LOCK ${table}`);
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    let failure;
    store.commit([create("b")]).catch((error) => (failure = error));
    const waiting = `SELECT FROM pg_locks WHERE NOT granted AND relation::regclass::text LIKE '${table}%'`;
    await until(async () => (await blocker.query(waiting)).rowCount > 0);
    await vi.advanceTimersByTimeAsync(65_000);
    await until(() => failure);
    expect(failure).toMatchObject({ code: "store_unavailable" });
  });

  test("delivers a wake-up and a cron tick when they are due, and not before", async () => {
    const { store, work } = await setUp();
    await store.commit([create("in an hour", { wakeAtMs: Date.now() + 3_600_000 })]);
    const { heard } = await work();
    const atMs = Date.now() + 300;
    const records = [{ key: "schedule/nightly", value: "{}", wake: { atMs, route: "workflow/job" } }];
    await store.commit([{ ...create("soon", { wakeAtMs: atMs }), records }]);
    await until(() => heard.length > 0);
    expect(Date.now()).toBeGreaterThanOrEqual(atMs);
    await until(() => heard.length > 1);
    expect(heard.sort()).toEqual(["soon", "tick schedule/nightly"]);
  });

  test("groups jobs by queue and key, and brings back one whose group was full", async () => {
    const { store, work, jobs } = await setUp();
    const keys = { a1: "a", a2: "a", b1: "b" };
    await store.commit(Object.entries(keys).map(([id, queueKey]) => create(id, { queue: "q", queueKey })));
    expect(new Set((await jobs()).map((job) => job.group_id)).size).toBe(2);
    const full = new Set(["a2"]);
    const { heard } = await work({ offer: (id) => (full.delete(id) ? "later" : "done") });
    await until(async () => (await jobs()).length === 0);
    expect(heard.sort()).toEqual(["a1", "a2", "a2", "b1"]);
  });

  test("delivers a job again when its worker's heartbeat has stopped", async () => {
    const { store, work, table } = await setUp();
    await store.commit([create("a")]);
    const hourAgo = "now() - interval '1 hour'";
    await sql(`UPDATE ${table} SET state = 'active', started_on = ${hourAgo}, heartbeat_on = ${hourAgo}`);
    const { heard } = await work();
    await until(() => heard.length > 0);
    expect(heard).toEqual(["a"]);
  });
});

describe.skipIf(lacksPostgres())("two workers", () => {
  test("start the runs of a queue in order of arrival, whichever jobs each of them fetches", async () => {
    const started = [];
    const note = workflow({ name: "note", run: (ctx, place) => ctx.step("note", () => started.push(place)) });
    const options = { store: newPostgresStore().url, definitions: [note], queues: { q: { perKey: 1 } } };
    const engines = await Promise.all([false, true, true].map((recover) => open({ ...options, recover })));
    onTestFinished(() => Promise.all(engines.map((engine) => engine.close())).then(() => {}));
    const places = Array.from({ length: 70 }, (_, place) => place);
    const runs = await Promise.all(places.map((place) => engines[0].start(note, place, { queue: "q", queueKey: "k" })));
    await Promise.all(runs.map((run) => run.result()));
    expect(started).toEqual(places);
  });
});

describe.skipIf(lacksPostgres())("a commit whose answer is lost", () => {
  test.for([
    ["an intent", "ToolCallRequested"],
    ["a start", "COMMIT"],
  ])("is found to have landed, and %s leads to one write", async ([, text]) => {
    const proxy = await startProxy(newPostgresStore().url);
    onTestFinished(() => proxy.close());
    let writes = 0;
    const pay = workflow({ name: "pay", run: (ctx) => ctx.step("pay", () => ++writes) });
    const engine = await open({ store: proxy.url, definitions: [pay], leaseMs: 1000, onError() {} });
    onTestFinished(() => engine.close());
    await (await engine.start(pay)).result();
    const lost = proxy.loseAnswerTo(text);
    const start = () => engine.start(pay, undefined, { id: "r" });
    const run = await start().catch(start);
    await lost;
    expect(await run.wait()).toMatchObject({ status: "completed", output: 2 });
    expect((await eventsOf(run)).filter(({ kind }) => kind === "ToolCallRequested")).toHaveLength(1);
  });
});
