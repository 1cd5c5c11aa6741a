import { KeelsonError, workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { gate, kindsOf, world } from "../support/engine.ts";

function twoWrites(slow) {
  const sent = [];
  const definition = workflow({
    name: "two writes",
    run: async (ctx) => {
      await ctx.step("slow", () => sent.push("slow") && slow.opened, { timeout: "10m" });
      await ctx.step("next", () => sent.push("next"));
    },
  });
  return { sent, definition };
}

/** A clock whose timers do not fire, as in a process that is stopped or whose event loop is blocked. */
const frozen = (clock) => ({ now: () => clock.now(), setTimer: () => () => {} });

test("a slow write keeps its lease while a second worker polls", async () => {
  const { open, clock } = await world();
  const slow = gate();
  const { sent, definition } = twoWrites(slow);
  const run = await (await open()).start(definition);
  await open({ definitions: [definition] });
  await clock.advance("75s");
  expect((await run.state()).status).toBe("running");
  slow.open();
  await run.result();
  expect(sent).toEqual(["slow", "next"]);
});

test("a stalled owner loses its run, its late append is refused and it starts nothing new", async () => {
  const { open, clock } = await world();
  const slow = gate();
  const { sent, definition } = twoWrites(slow);
  const { id } = await (await open({ clock: frozen(clock) })).start(definition);
  const run = (await open({ definitions: [definition] })).run(id);
  await clock.advance("16s");
  expect((await run.wait()).status).toBe("needs_reconciliation");
  slow.open();
  await clock.settle();
  expect(sent).toEqual(["slow"]);
  expect(await kindsOf(run)).toEqual(["RunStarted", "ToolCallRequested", "CallInDoubt"]);
});

test("an owner that stalls between its commit and its dispatch does not dispatch", async () => {
  const { open, clock, store } = await world();
  const [stall, slow] = [gate(), gate()];
  const { sent, definition } = twoWrites(slow);
  const commit = (changes) =>
    store.commit(changes).finally(() => changes.some(({ type }) => type === "append") && stall.opened);
  const { id } = await (await open({ clock: frozen(clock), store: { ...store, commit } })).start(definition);
  const run = (await open({ definitions: [definition] })).run(id);
  await clock.advance("16s");
  await run.wait();
  stall.open();
  await clock.settle();
  expect(sent).toEqual([]);
});

test("a run that keeps killing its process is blocked, with a reason, and the run beside it is not", async () => {
  const { open, kill, clock } = await world();
  let [isFatal, slow] = [false, gate()];
  const read = (name, execute) => workflow({ name, run: (ctx) => ctx.step(name, execute, { effect: "read" }) });
  const boom = () => {
    isFatal = true;
    return gate().opened;
  };
  const definitions = [read("fatal", boom), read("healthy", () => slow.opened)];
  const client = await open({ recover: false });
  const [fatal, healthy] = [await client.start(definitions[0]), await client.start(definitions[1])];
  do {
    [isFatal, slow] = [false, gate()];
    const engine = await open({ definitions });
    await clock.settle();
    if (!isFatal) slow.open("read");
    await clock.settle();
    if (isFatal) await kill(engine);
  } while (isFatal);
  expect(await fatal.state()).toMatchObject({ status: "blocked", blocked: { code: "crash_loop" } });
  expect(await healthy.wait()).toMatchObject({ status: "completed" });
});

describe("a commit that fails", () => {
  const down = () => new KeelsonError("store_unavailable", { message: "The store is down." });

  test.for(["before it is stored", "after it is stored"])("%s is found out, and nothing repeats", async (when) => {
    for (let failAt = 1; failAt <= 3; failAt++) {
      const { open, store } = await world();
      const { sent, definition } = twoWrites({ opened: "done" });
      let appends = 0;
      const commit = async (changes) => {
        if (changes[0].type !== "append" || ++appends !== failAt) return store.commit(changes);
        if (when.startsWith("after")) await store.commit(changes);
        throw down();
      };
      const run = await (await open({ store: { ...store, commit } })).start(definition);
      await run.result();
      expect([sent, (await kindsOf(run)).length]).toEqual([["slow", "next"], 6]);
    }
  });

  test("holds back the write behind it until the store is up again", async () => {
    const { open, store, clock } = await world();
    const { sent, definition } = twoWrites({ opened: "done" });
    let isDown = true;
    const commit = (changes) =>
      isDown && changes[0].type === "append" ? Promise.reject(down()) : store.commit(changes);
    const run = await (await open({ store: { ...store, commit } })).start(definition);
    for (let second = 0; second < 5; second++) await clock.advance("1s");
    expect(sent).toEqual([]);
    isDown = false;
    await clock.advance("1s");
    await run.result();
    expect(sent).toEqual(["slow", "next"]);
  });
});

test("sequential writes cost one commit each, and concurrent runs share those commits", async () => {
  const { open, store } = await world();
  let commits = 0;
  const engine = await open({ store: { ...store, commit: (changes) => ++commits && store.commit(changes) } });
  const steps = workflow({
    name: "steps",
    run: async (ctx) => {
      for (let step = 0; step < 20; step++) await ctx.step("write", () => step);
    },
  });
  await Promise.all(Array.from({ length: 50 }, async () => (await engine.start(steps)).result()));
  expect(commits).toBe(22);
});

describe("close", () => {
  test("lets a write in flight finish, starts nothing new, and leaves the run for the next engine", async () => {
    const { open, clock } = await world();
    const slow = gate();
    const { sent, definition } = twoWrites(slow);
    const engine = await open();
    const run = await engine.start(definition);
    await clock.settle();
    const waiting = run.result().catch((error) => error.code);
    const closing = engine.close({ graceMs: Number.POSITIVE_INFINITY });
    await new Promise((resolve) => setTimeout(resolve, 5));
    slow.open();
    await closing;
    expect([sent, await waiting]).toEqual([["slow"], "engine_closed"]);
    await (await open({ definitions: [definition] })).run(run.id).result();
    expect(sent).toEqual(["slow", "next"]);
  });

  test("leaves a write that outlasts the grace period in doubt", async () => {
    const { open, clock } = await world();
    const engine = await open();
    const { id } = await engine.start(twoWrites(gate()).definition);
    await clock.settle();
    await engine.close({ graceMs: 0 });
    expect((await (await open({ recover: false })).run(id).state()).status).toBe("needs_reconciliation");
  });
});

test("a scan does not spin on a run whose release has landed but is not yet confirmed", async () => {
  const { open, store, clock } = await world();
  const confirmed = gate();
  let scans = 0;
  const engine = await open({
    concurrency: 2,
    store: {
      ...store,
      commit: (changes) =>
        store.commit(changes).finally(() => changes.some(({ release }) => release) && confirmed.opened),
      due: (query) => (++scans < 100 ? store.due(query) : Promise.resolve([])),
    },
  });
  const run = await engine.start(workflow({ name: "nap", run: (ctx) => ctx.sleep("1s") }));
  await clock.advance("2s");
  expect(scans).toBeLessThan(20);
  confirmed.open();
  await run.result();
});

test("a back-off that ends just as its run is about to park is not lost", async () => {
  for (let turns = 0; turns < 6; turns++) {
    const { open, clock } = await world();
    let [aheadMs, attempts] = [0, 0];
    const ringSoon = (delayMs, fire, left = turns) => {
      if (left > 0) return void setImmediate(() => ringSoon(delayMs, fire, left - 1));
      aheadMs += delayMs;
      fire();
    };
    const setTimer = (delayMs, fire, purpose) => {
      if (purpose !== "wake") return clock.setTimer(delayMs, fire, purpose);
      setImmediate(() => ringSoon(delayMs, fire));
      return () => {};
    };
    const flaky = () => (++attempts === 1 ? Promise.reject(new Error("busy")) : "done");
    const engine = await open({ clock: { now: () => clock.now() + aheadMs, setTimer } });
    const run = await engine.start(
      workflow({ name: "w", run: (ctx) => ctx.step("try", flaky, { effect: "idempotent" }) }),
    );
    expect(await run.result()).toBe("done");
  }
});
