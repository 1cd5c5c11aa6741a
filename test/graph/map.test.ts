import { workflow } from "keelson";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { crashTest, gate, world } from "../support/engine.ts";
import { answer, call, chain, fail, GATE, mapOf, spy, started, transcript, write } from "./support.ts";

const over = (body, fields) => chain("g", { each: mapOf("body", fields) }, { body });
const range = (length) => Array.from({ length }, (_, index) => index);
const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 2 });
const statuses = async (engine) =>
  (await engine.list({ parentId: "origin", limit: 1000 })).runs.map(({ status }) => status).reverse();

/** A map whose items finish only when the test lets them. */
async function held(items, fields, execute = (item) => item * 10) {
  const gates = items.map(() => gate());
  const body = spy("body", (item) => gates[item].opened.then(() => execute(item)));
  const place = await world();
  const engine = await place.open();
  const run = await engine.start(over(call(body), fields), items, { id: "origin" });
  const finish = async (item) => {
    await until(() => body.inputs.includes(item));
    gates[item].open();
    await place.clock.settle();
  };
  return { ...place, engine, run, body, finish };
}

async function bytesOf(run) {
  const lines = [];
  for await (const { text } of run.events()) lines.push(text);
  return lines.join("\n");
}

describe("a map", () => {
  it("slides a window over its items, so that a slow one holds up no other", async () => {
    const { run, body, finish } = await held(range(5), { concurrency: 2 });
    await finish(1);
    await finish(2);
    await until(() => body.inputs.length === 4);
    expect(body.inputs.toSorted()).toEqual([0, 1, 2, 3]);
    expect((await transcript(run)).slice(2)).toEqual(range(5).map((index) => `MapIterationStarted each ${index}`));
    for (const item of [3, 4, 0]) await finish(item);
    expect(await run.result()).toEqual([0, 10, 20, 30, 40]);
  });

  it.each([
    ["succeed", undefined],
    ["fail", (item) => (item > 1 ? Promise.reject(`item ${item}`) : item)],
  ])("writes the same bytes in any order of completion, when items %s", async (_what, execute) => {
    const logs = new Set();
    for (const order of ["0123", "3210", "1302", "2031", "3012"]) {
      const { run, finish, body } = await held(range(4), {}, execute);
      await until(() => body.inputs.length === 4);
      for (const item of order) await finish(Number(item));
      await run.wait();
      // A stack trace says which timer or promise led to an error.
      logs.add((await bytesOf(run)).replace(/"stack":"(\\.|[^"])*"/g, ""));
    }
    expect(logs.size).toBe(1);
  });

  it("lets earlier items finish and cancels later ones when an item fails", async () => {
    const { run, engine, body, finish } = await held(range(5), { concurrency: 3 }, (item) => item !== 1 || fail("no"));
    await until(() => body.inputs.length === 3);
    await finish(1);
    await finish(0);
    expect((await run.wait()).reason).toMatch(/^MapIterationFailed at node "each": item 1 did not succeed: .*: no$/);
    expect(await statuses(engine)).toEqual(["completed", "failed", "cancelled"]);
    expect(body.inputs).toHaveLength(3);
  });

  it("collects failures when asked to, also of an item that its body refuses", async () => {
    const half = workflow({ name: "half", inputSchema: z.number(), run: (_ctx, n) => (n % 2 ? fail("odd") : n / 2) });
    const { state } = await started(over(call(half), { onFailure: "collect" }), [4, 3, "x"]);
    expect(state.output).toEqual([
      { ok: true, output: 2 },
      { ok: false, error: "odd" },
      { ok: false, error: expect.stringContaining("does not fit") },
    ]);
  });

  it("applies its body's references to each item", async () => {
    const body = call(spy("body"), { input: { id: "id", month: "$input.month" } });
    const { state } = await started(over(body, { over: "rows" }), { month: 5, rows: [{ id: 1 }, { id: 2 }] });
    expect(state.output).toEqual([1, 2].map((id) => ({ id, month: 5 })));
  });

  it.each([
    [[], { output: [] }],
    [{ length: 1 }, { error: { code: "MapOverNotAList" } }],
  ])("takes %j", async (input, expected) => {
    expect((await started(over(call(spy("body"))), input)).state).toMatchObject(expected);
  });

  it("completes two levels deep with one slot", async () => {
    const inner = over(call(spy("leaf", (n) => -n)), { concurrency: 1 });
    const outer = chain("outer", { rows: mapOf(inner, { concurrency: 1 }) });
    const { state } = await started(outer, [[1, 2], [], [3]], { concurrency: 1 });
    expect(state.output).toEqual([[-1, -2], [], [-3]]);
  });

  it("shows its children's questions in the inbox under the parent, and takes the answers after a restart", async () => {
    const definition = over(GATE, { concurrency: 2 });
    const { engine, state, open, kill } = await started(definition, range(3));
    expect(state.status).toBe("suspended");
    expect((await engine.inbox()).map(({ run }) => run.id)).toEqual(["origin", "origin"]);
    await kill(engine);
    const run = (await open({ definitions: [definition] })).run("origin");
    await run.resume(state.requests[1].id, "b");
    await until(async () => (await run.state()).requests.length === 2);
    await answer(run, "a");
    await answer(run, "c");
    expect(await run.result()).toEqual(["a", "b", "c"]);
  });

  it("takes up its window after a crash, with results that were waiting to be joined", async () => {
    const { engine, open, kill, body, finish } = await held(range(5), { concurrency: 2 });
    await finish(1);
    await until(() => body.inputs.length === 3);
    await kill(engine);
    const run = (await open({ definitions: [over(call(body), { concurrency: 2 })] })).run("origin");
    for (const item of [2, 0, 3, 4]) await finish(item);
    expect(await run.result()).toEqual([0, 10, 20, 30, 40]);
    expect(body.inputs.toSorted()).toEqual([0, 0, 1, 2, 2, 3, 4]);
  });

  it("fails at the same item wherever it crashes", async () => {
    const pay = write("pay", (item) => (item === 1 ? fail("no") : item));
    const check = ({ reason }) => expect(reason).toContain("item 1");
    const report = await crashTest(over(call(pay), { concurrency: 1 }), { input: range(3), check });
    expect(report.problems).toEqual([]);
    expect(pay.inputs).not.toContain(2);
  });

  it("gives every call of every run a key of its own", async () => {
    const body = spy("body", undefined, { effect: "idempotent" });
    const definition = over(call(body));
    const { engine } = await started(definition, [1, 1]);
    await (await engine.start(definition, [1, 1])).result();
    expect(new Set(body.keys).size).toBe(4);
  });

  it("stops its children when it is cancelled, and starts no more", async () => {
    const { run, engine, body } = await held(range(4), { concurrency: 2 });
    await until(() => body.inputs.length === 2);
    await run.cancel();
    expect((await run.wait()).status).toBe("cancelled");
    expect(await statuses(engine)).toEqual(Array(2).fill("cancelled"));
    expect(body.inputs).toHaveLength(2);
  });
});

describe("a large map", () => {
  /** Counts the rows that an engine reads. */
  function counting(store) {
    const counted = { rows: 0, store: { ...store } };
    for (const name of ["entries", "runs", "run", "due", "mail", "result"]) {
      counted.store[name] = async (...parameters) => {
        const found = await store[name](...parameters);
        counted.rows += Array.isArray(found) ? found.length : 1;
        return found;
      };
    }
    return counted;
  }

  /** Runs a map up to its last item, which sleeps, and leaves it parked. */
  async function parked(size) {
    const pay = write("pay");
    const body = workflow({ name: "body", run: (ctx, n) => (n < size - 1 ? ctx.call(pay, n) : ctx.sleep("1d")) });
    const definitions = [over(call(body), { concurrency: 100 })];
    const place = await world();
    const first = counting(place.store);
    const engine = await place.open({ store: first.store, definitions });
    const run = await engine.start(definitions[0], range(size), { id: "origin" });
    await run.wait({ until: "parked" });
    await engine.close();
    return { ...place, definitions, pay, rowsPerItem: first.rows / size };
  }

  it("reads a flat number of rows per item, also on a cold resume", async () => {
    const [small, large] = [await parked(100), await parked(1000)];
    expect(large.rowsPerItem).toBeLessThan(2 * small.rowsPerItem);
    const cold = counting(large.store);
    const engine = await large.open({ store: cold.store, definitions: large.definitions });
    await large.clock.advance("1d");
    expect(await engine.run("origin").result()).toHaveLength(1000);
    expect(cold.rows).toBeLessThan(5 * 1000);
    expect(large.pay.inputs).toHaveLength(999);
  });

  it("stores a cancel without reading the log", async () => {
    const { open, store, definitions } = await parked(300);
    const reader = counting(store);
    await (await open({ store: reader.store, recover: false })).run("origin").cancel();
    expect(reader.rows).toBeLessThan(10);
    expect((await (await open({ definitions })).run("origin").wait()).status).toBe("cancelled");
  });
});
