import { workflow } from "keelson";
import { expect, test } from "vitest";
import { crashTest, eventsOf, openEngine, world } from "../support/engine.ts";

const VALUES = () => ({
  ...{ date: new Date(1e12), big: 2n ** 70n, nothing: undefined, nan: Number.NaN, negativeZero: -0 },
  ...{ map: new Map([[{ k: 1 }, new Set([1n])]]), bytes: new Uint8Array([0, 255]), text: "\0\ud800\u0001" },
  lookalike: { $keelson: "bigint", value: "1" },
  failureLookalike: { __salvor_error: { is_error: true, message: "no" } },
});

test("inputs, results, answers and signals are the same live and in replay", async () => {
  const seen = [];
  const echo = workflow({
    name: "echo",
    run: async (ctx, input) => {
      seen.push(input, await ctx.step("make", VALUES));
      seen.push(await ctx.signal("values"));
      seen.push(await ctx.suspend({ reason: "Values?" }));
      return input;
    },
  });
  const run = await (await openEngine()).start(echo, VALUES());
  await run.signal("values", VALUES());
  await run.resume((await run.wait()).requests[0].id, VALUES());
  seen.push(await run.result());
  expect(seen.length).toBeGreaterThanOrEqual(8);
  for (const value of seen) expect(value).toStrictEqual(VALUES());
});

test("a result with a cycle is refused with its path, and its effect is not run again", async () => {
  let calls = 0;
  const cyclic = () => {
    const order = { lines: [{ call: ++calls }] };
    order.lines[0].order = order;
    return order;
  };
  const looping = workflow({ name: "looping", run: (ctx) => ctx.step("load", cyclic, { effect: "read" }) });
  await expect((await (await openEngine()).start(looping)).result()).rejects.toThrow(/lines\[0\]\.order/);
  expect(calls).toBe(1);
});

test("changing a value that a step returned does not change what replay gives", async () => {
  const shared = { items: [1] };
  const mutating = workflow({
    name: "mutating",
    run: async (ctx) => {
      const { items } = await ctx.step("load", () => shared, { effect: "read" });
      items.push(2);
      await ctx.sleep("1h");
      return items;
    },
  });
  expect(await crashTest(mutating)).toMatchObject({ problems: [], baseline: { output: [1, 2] } });
});

test.for([
  ["signals", ["a", "b", "c"]],
  ["sleep", ["a", "b"]],
])("when the %s side wins a race, every replay agrees, on the time too", async ([winner, early]) => {
  const { open, kill, clock } = await world();
  const seen = new Set();
  const racing = workflow({
    name: "racing",
    run: async (ctx) => {
      const all = Promise.all(["a", "b", "c"].map((name) => ctx.signal(name))).then(() => "signals");
      const sleep = ctx.sleep("1h").then(() => "sleep");
      seen.add(`${await Promise.race([all, sleep])} ${ctx.now().toISOString()} ${ctx.uuid()}`);
      await Promise.all([all, sleep]);
      for (let round = 0; round < 3; round++) await ctx.signal("again");
    },
  });
  let engine = await open();
  const { id } = await engine.start(racing);
  const moves = [...early, "2h", ...(early.includes("c") ? [] : ["c"]), "again", "again", "again"];
  for (const move of moves) {
    await clock.settle();
    await kill(engine);
    engine = await open({ definitions: [racing] });
    await (move === "2h" ? clock.advance(move) : engine.run(id).signal(move));
    await engine.run(id).wait({ until: "parked" });
  }
  await engine.run(id).result();
  expect([...seen]).toEqual([expect.stringMatching(`^${winner} `)]);
});

test("parallel calls reach the code in the order of the log, whichever finishes first in a later process", async () => {
  let trial = 0;
  const after = (turns) => async () => {
    for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
  };
  const racing = workflow({
    name: "racing",
    run: async (ctx) => {
      const order = [];
      const branch = async (name, turns) => {
        await ctx.step(name, after(turns), { effect: "idempotent" });
        order.push(name);
        await ctx.step(`${name} was number ${order.length}`, () => {}, { effect: "idempotent" });
      };
      await Promise.all(["a", "b", "c"].map((name, index) => branch(name, ((trial + index) % 3) * 2)));
      return order;
    },
  });
  const orders = new Set();
  const report = await crashTest(racing, {
    reset: () => trial++,
    compare: (order) => order.toSorted(),
    check: ({ output }) => orders.add(output.join()),
  });
  expect(report.problems).toEqual([]);
  expect(orders.size).toBeGreaterThan(2);
});

test("a divergence names the position, the record and the request, and appends nothing", async () => {
  const { open, kill } = await world();
  const version = (first) =>
    workflow({
      name: "order",
      run: async (ctx) => {
        await ctx.step(first, () => 1).catch(() => "a catch must not see it");
        return ctx.signal("go");
      },
    });
  const before = await open();
  const { id } = await before.start(version("reserve"));
  await before.run(id).wait({ until: "parked" });
  await kill(before);

  const run = (await open({ definitions: [version("charge")] })).run(id);
  const log = await eventsOf(run);
  await run.signal("go", "went");
  const { status, blocked } = await run.wait();
  expect([status, blocked.code]).toEqual(["blocked", "divergence"]);
  expect(blocked.details).toMatchObject({ position: 1, recorded: "write reserve()", requested: "write charge()" });
  expect(await eventsOf(run)).toEqual(log);

  await run.continue({ definition: version("reserve") });
  expect(await run.result()).toBe("went");
});

test("a long run reads nothing per step, reads its log once to resume, and needs no definition to be sent a cancel", async () => {
  const { open, kill, store } = await world();
  let reads = 0;
  const counting = { ...store };
  for (const method of ["run", "runs", "entries", "mail"]) {
    counting[method] = (...query) =>
      store[method](...query).then((rows) => {
        reads += Array.isArray(rows) ? rows.length : 1;
        return rows;
      });
  }
  const long = workflow({
    name: "long",
    run: async (ctx) => {
      for (let step = 0; step < 10_000; step++) await ctx.step("read", () => step, { effect: "read" });
      await ctx.signal("never");
    },
  });
  const first = await open({ store: counting });
  const { id } = await first.start(long);
  while ((await store.run(id)).length < 20_002) await new Promise(setImmediate);
  expect(reads).toBeLessThan(20);
  await kill(first);

  await (await open({ recover: false })).run(id).cancel();
  reads = 0;
  expect((await (await open({ store: counting, definitions: [long] })).run(id).wait()).status).toBe("cancelled");
  expect(reads).toBeLessThan(20_100);
});
