import { InDoubt, NotApplied, tool, workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { crashTest, eventsOf, gate, world } from "../support/engine.ts";

const calling = (callee, input = null) => workflow({ name: "caller", run: (ctx) => ctx.call(callee, input) });
const hang = () => new Promise(() => {});

describe("a crash at every commit and on both sides of every dispatch", () => {
  async function crashThrough(options) {
    const calls = [];
    const act = tool({
      name: "act",
      execute: (n, call) => calls.push({ n, key: call.idempotencyKey, id: call.id }) && n,
      ...options(calls),
    });
    const three = workflow({
      name: "three",
      run: async (ctx) => [await ctx.call(act, 1), ...(await Promise.all([ctx.call(act, 2), ctx.call(act, 3)]))],
    });
    const trials = [];
    const report = await crashTest(three, { reset: () => calls.splice(0), check: () => trials.push([...calls]) });
    expect(report.problems).toEqual([]);
    expect(report.baseline.output).toEqual([1, 2, 3]);
    return { report, trials };
  }

  test("runs a read again", async () => {
    const { report, trials } = await crashThrough(() => ({ effect: "read" }));
    expect(trials.some((calls) => calls.length > 3)).toBe(true);
    expect(report.doubts).toEqual([]);
  });

  test("runs an idempotent call again with the same key", async () => {
    const { report, trials } = await crashThrough(() => ({ effect: "idempotent" }));
    expect(trials.some((calls) => calls.length > 3)).toBe(true);
    for (const calls of trials) expect(new Set(calls.map(({ key }) => key)).size).toBe(3);
    expect(report.doubts).toEqual([]);
  });

  test("leaves an open write to a person, and sends none twice", async () => {
    const { report, trials } = await crashThrough(() => ({ effect: "write" }));
    for (const calls of trials) expect(calls.map(({ n }) => n).sort()).toEqual([1, 2, 3]);
    expect(report.doubts.length).toBeGreaterThan(5);
  });

  test("settles an open write by its probe, with no person", async () => {
    const { report, trials } = await crashThrough((calls) => ({
      reconcile: (n, call) =>
        calls.some(({ id }) => id === call.id) ? { fate: "completed", output: n } : { fate: "neverDispatched" },
    }));
    for (const calls of trials) expect(calls.map(({ n }) => n).sort()).toEqual([1, 2, 3]);
    expect(report.doubts).toEqual([]);
  });

  test("leaves no finished write in doubt because of the read after it", async () => {
    const run = (ctx) =>
      ctx
        .step("pay", () => 1)
        .then(() => Promise.all([1, 2].map((n) => ctx.step("check", () => n, { effect: "read" }))));
    const { doubts } = await crashTest(workflow({ name: "then read", run }));
    expect(doubts.filter(({ point }) => point.includes("check"))).toEqual([]);
  });

  test("sends a write with a cross-run key once", async () => {
    const paid = [];
    const pay = tool({ name: "pay", idempotencyKey: "order", execute: ({ order }) => paid.push(order) });
    const twice = workflow({
      name: "twice",
      run: async (ctx) => [await ctx.call(pay, { order: "A" }), await ctx.call(pay, { order: "A" })],
    });
    const report = await crashTest(twice, { reset: () => paid.splice(0), check: () => expect(paid).toEqual(["A"]) });
    expect(report).toMatchObject({ problems: [], baseline: { output: [1, 1] } });
  });
});

describe("a write in doubt", () => {
  async function killedInsideWrite(options = {}) {
    const { open, kill, clock } = await world();
    const sent = [];
    const pay = tool({
      name: "pay",
      execute: (_, call) => (sent.push(call.attempt) === 1 ? hang() : "paid"),
      ...options,
    });
    const first = await open();
    const { id } = await first.start(calling(pay));
    await clock.settle();
    await kill(first);
    return { open, clock, sent, id, definitions: [calling(pay)] };
  }

  test.for([
    [{ output: new Date(5) }, { status: "completed", output: new Date(5) }, [1]],
    [{ error: "It bounced." }, { status: "failed", reason: "It bounced." }, [1]],
    [{ retry: true }, { status: "completed", output: "paid" }, [1, 2]],
  ])("follows the resolution %j", async ([resolution, ending, attempts]) => {
    const { open, sent, id, definitions } = await killedInsideWrite();
    const run = (await open({ definitions })).run(id);
    const { status, requests } = await run.wait();
    expect([status, requests[0].kind, requests[0].details.tool]).toEqual(["needs_reconciliation", "doubt", "pay"]);
    await run.resolve(requests[0].id, resolution);
    expect(await run.wait()).toMatchObject(ending);
    expect(sent).toEqual(attempts);
  });

  test("names the reference that its tool was given", async () => {
    let callId;
    const lose = (call) => {
      callId = call.id;
      throw new InDoubt("lost");
    };
    const child = workflow({ name: "child", run: () => 1 });
    const run = (ctx) =>
      ctx
        .child(child, null)
        .then(() => ctx.step("first", () => 1))
        .then(() => ctx.step("pay", lose));
    const engine = await (await world()).open();
    const { requests } = await (await engine.start(workflow({ name: "w", run }))).wait();
    expect(requests[0].details.callId).toBe(callId);
  });

  test("shows to a reader, and can be resolved, before any worker has recovered it", async () => {
    const { open, id, definitions } = await killedInsideWrite();
    const reader = await open({ recover: false });
    expect((await reader.list({ status: "needs_reconciliation" })).runs.map((run) => run.id)).toEqual([id]);
    const [{ request }] = await reader.inbox();
    await expect(reader.run(id).resolve(request.id, { output: 1, retry: true })).rejects.toMatchObject({
      code: "invalid_answer",
    });
    await reader.run(id).resolve(request.id, { output: 7 });
    expect(await reader.inbox()).toEqual([]);
    expect(await (await open({ definitions })).run(id).result()).toBe(7);
  });

  test("ends the wait of an engine that drives nothing, once no worker has come", async () => {
    const { open, clock, id } = await killedInsideWrite();
    const waiting = (await open({ recover: false })).run(id).wait();
    await clock.advance("4s");
    expect((await waiting).status).toBe("needs_reconciliation");
  });

  test("needs a new consent when its second attempt is cut off too", async () => {
    let sent = 0;
    const { open, clock, id, definitions } = await killedInsideWrite({ execute: () => ++sent && hang() });
    const run = (await open({ definitions })).run(id);
    const [first] = (await run.wait()).requests;
    await run.resolve(first.id, { retry: true });
    await clock.advance("60s");
    const [second] = (await run.wait()).requests;
    expect(second.id).not.toBe(first.id);
    await expect(run.resolve(first.id, { retry: true })).rejects.toMatchObject({ code: "already_decided" });
    expect(sent).toBe(2);
  });

  test("is not sent again on a probe's early word, since the request may still land", async () => {
    let hasLanded = false;
    const reconcile = () => (hasLanded ? { fate: "completed", output: "late" } : { fate: "neverDispatched" });
    const { open, clock, sent, id, definitions } = await killedInsideWrite({ reconcile });
    const run = (await open({ definitions })).run(id);
    await clock.advance("74s");
    expect(await run.state()).toMatchObject({ status: "waiting", requests: [] });
    hasLanded = true;
    await clock.advance("1s");
    expect([await run.result(), sent]).toEqual(["late", [1]]);
  });

  test.for([
    ["times out", hang],
    [
      "loses its connection",
      () =>
        Promise.reject(new TypeError("fetch failed", { cause: Object.assign(new Error(), { code: "ECONNRESET" }) })),
    ],
    ["says so itself", () => Promise.reject(new InDoubt("502 from the gateway"))],
  ])("is what a write that %s becomes, unseen by a catch or a retry policy", async ([, fail]) => {
    const { open, clock } = await world();
    let calls = 0;
    const careless = workflow({
      name: "careless",
      run: (ctx) =>
        ctx.step("pay", () => ++calls && fail(), { timeout: "5s", retry: { attempts: 5 } }).catch(() => "caught"),
    });
    const run = await (await open()).start(careless);
    await clock.advance("1m");
    expect([(await run.wait()).status, calls]).toEqual(["needs_reconciliation", 1]);
  });

  test("stays named in the log when its run is abandoned", async () => {
    const { open, id } = await killedInsideWrite();
    const run = (await open({ recover: false })).run(id);
    await run.abandon({ reason: "gave up" });
    expect((await eventsOf(run)).at(-1).payload).toEqual({
      reason: "gave up",
      unresolved_write: { seq: 1, tool: "pay" },
    });
    await expect(run.result()).rejects.toMatchObject({ code: "run_abandoned" });
  });
});

describe("a call that throws", () => {
  test("is a recorded failure, never retried, when it is a write", async () => {
    const { open } = await world({ skip: true });
    let calls = 0;
    const fail = () => Promise.reject(new Error(`no ${++calls}`));
    const catching = workflow({
      name: "catching",
      run: (ctx) => ctx.step("pay", fail).catch((error) => error.message),
    });
    expect(await (await (await open()).start(catching)).result()).toBe("no 1");
  });

  test("backs off durably, across a restart", async () => {
    const { open, kill, clock } = await world();
    const times = [];
    const execute = () => (times.push(clock.now()) < 3 ? Promise.reject(new NotApplied("busy")) : "done");
    const retrying = calling(tool({ name: "pay", retry: { backoff: "1m", maxBackoff: "1h" }, execute }));
    const first = await open();
    const { id } = await first.start(retrying);
    await clock.advance("10s");
    await kill(first);
    const run = (await open({ definitions: [retrying] })).run(id);
    await clock.advance("1h");
    expect(await run.result()).toBe("done");
    expect(times.map((atMs) => atMs - times[0])).toEqual([0, 60_000, 180_000]);
  });

  test("has its signal fired and is tried again when a read times out", async () => {
    const { open, clock } = await world();
    const signals = [];
    const slow = tool({
      name: "slow",
      effect: "read",
      timeout: "1s",
      execute: (_, call) => signals.push(call.signal) && hang(),
    });
    const run = await (await open()).start(calling(slow));
    await clock.advance("10s");
    await expect(run.result()).rejects.toMatchObject({ code: "timeout" });
    expect(signals.map((signal) => signal.aborted)).toEqual([true, true, true]);
  });
});

describe("a cross-run key", () => {
  async function payments(execute) {
    const { open, clock } = await world();
    const pay = tool({ name: "pay", idempotencyKey: "order.id", execute });
    const payout = workflow({ name: "payout", run: (ctx, order) => ctx.call(pay, { order }) });
    const engine = await open();
    return { engine, clock, start: (order) => engine.start(payout, order) };
  }

  test("makes a second run wait for the first, and gives it that result", async () => {
    const bank = gate();
    let calls = 0;
    const { clock, start } = await payments(() => bank.opened.then(() => ++calls));
    const runs = [await start({ id: 7 }), await start({ id: 7 })];
    await clock.advance("10s");
    expect(await runs[1].state()).toMatchObject({ status: "waiting", reason: expect.stringContaining(runs[0].id) });
    bank.open();
    await clock.advance("40s");
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual([1, 1]);
    const other = await start({ id: 7, cents: 1 });
    await expect(other.result()).rejects.toMatchObject({ code: "idempotency_key_collision" });
  });

  test.for([
    [new NotApplied("declined", { retry: false }), 2],
    [new Error("who knows"), 1],
  ])("after %s has been used %i time(s) by two runs", async ([error, times]) => {
    let calls = 0;
    const { start } = await payments(() => ++calls && Promise.reject(error));
    await expect((await start({ id: 7 })).result()).rejects.toThrow(error.message);
    await expect((await start({ id: 7 })).result()).rejects.toThrow(error.message);
    expect(calls).toBe(times);
  });

  test("takes an answer that was accepted just before its run was abandoned", async () => {
    const { open, kill } = await world();
    const pay = tool({ name: "pay", idempotencyKey: "order", execute: () => Promise.reject(new InDoubt("lost")) });
    const payout = calling(pay, { order: 7 });
    const first = await open();
    const { id, requests } = await (await first.start(payout)).wait();
    await kill(first);
    const holder = (await open({ recover: false })).run(id);
    await holder.resolve(requests[0].id, { output: "it had gone through" });
    await holder.abandon();
    await expect(holder.resolve(requests[0].id, { retry: true })).rejects.toMatchObject({ code: "already_decided" });
    expect(await (await (await open()).start(payout)).result()).toBe("it had gone through");
  });

  test("stays with an abandoned run until a person resolves its write", async () => {
    let calls = 0;
    const { engine, clock, start } = await payments(() => ++calls && Promise.reject(new InDoubt("lost")));
    const holder = await start({ id: 7 });
    await holder.wait();
    await holder.abandon();
    const next = await start({ id: 7 });
    await clock.advance("5m");
    expect((await next.state()).status).toBe("waiting");
    const [{ request }] = await engine.inbox();
    await holder.resolve(request.id, { output: "it had gone through" });
    expect(await engine.inbox()).toEqual([]);
    await clock.advance("1m");
    expect([await next.result(), calls]).toEqual(["it had gone through", 1]);
  });
});
