import { workflow } from "keelson";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { crashTest, gate, kindsOf, world } from "../support/engine.ts";

describe("a question", () => {
  async function asked() {
    const { open, clock } = await world();
    const shipped = [];
    const review = workflow({
      name: "review",
      run: async (ctx) => {
        const question = { reason: "Ship it?", schema: z.object({ approved: z.boolean() }), timeout: "1h" };
        const answer = await ctx.suspend(question).catch((error) => error.code);
        await ctx.step("ship", () => shipped.push(answer));
        return answer;
      },
    });
    const run = await (await open()).start(review);
    const [{ id }] = (await run.wait()).requests;
    return { clock, shipped, run, id, elsewhere: (await open({ definitions: [review] })).run(run.id) };
  }

  test("takes one of two answers that race, and tells the loser which", async () => {
    const { shipped, run, id, elsewhere } = await asked();
    const results = await Promise.allSettled([
      run.resume(id, { approved: true }, { actor: "first" }),
      elsewhere.resume(id, { approved: false }, { actor: "second" }),
    ]);
    const winner = await run.result();
    const losses = results.flatMap((result) => result.reason ?? []);
    expect(losses).toMatchObject([{ code: "already_decided", details: { decision: { answer: winner } } }]);
    expect(shipped).toEqual([winner]);
  });

  test("takes either an answer or its deadline, never both", async () => {
    const { clock, shipped, run, id, elsewhere } = await asked();
    await clock.advance(3_599_999);
    const [answer] = await Promise.allSettled([elsewhere.resume(id, { approved: true }), clock.advance(2)]);
    expect(await run.result()).toEqual(answer.status === "fulfilled" ? { approved: true } : "timeout");
    expect(shipped).toHaveLength(1);
  });

  test("refuses a late answer, naming the deadline", async () => {
    const { clock, run, id } = await asked();
    await clock.advance("61m");
    await expect(run.resume(id, { approved: true })).rejects.toMatchObject({ details: { decision: "deadline" } });
    expect(await run.result()).toBe("timeout");
  });

  test("stays open after an answer that does not fit or has an unknown id", async () => {
    const { run, id } = await asked();
    await expect(run.resume(id, { approved: "yes" })).rejects.toThrow(/approved must be boolean/);
    await expect(run.resolve(id, { approved: true })).rejects.toThrow(/not about a write in doubt/);
    await expect(run.resume("question-99", { approved: true })).rejects.toMatchObject({ code: "unknown_request" });
    expect((await run.state()).requests).toMatchObject([{ id }]);
  });
});

describe("a signal", () => {
  const collect = workflow({
    name: "collect",
    run: async (ctx) => {
      await ctx.sleep("1m");
      const next = () => ctx.signal("item", { timeout: "1h" }).catch((error) => error.code);
      return [await next(), await next(), await next()];
    },
  });

  test("is kept, and delivered once, when sent early, with no worker up and twice under one key", async () => {
    const { open } = await world({ skip: true });
    const run = await (await open({ recover: false })).start(collect);
    expect(await run.signal("item", 1, { key: "k" })).toEqual({ duplicate: false });
    expect(await run.signal("item", 9, { key: "k" })).toEqual({ duplicate: true });
    await run.signal("item", 2);
    await open({ definitions: [collect] });
    expect(await run.result()).toEqual([1, 2, "timeout"]);
    expect(await run.signal("item", 1, { key: "k" })).toEqual({ duplicate: true });
    await expect(run.signal("item", 3)).rejects.toMatchObject({ code: "run_ended" });
  });

  test("survives a crash at any point", async () => {
    const signals = [1, 2].map((value) => ({ name: "item", value }));
    expect(await crashTest(collect, { signals })).toMatchObject({
      problems: [],
      baseline: { output: [1, 2, "timeout"] },
    });
  });

  test("that was sent before a deadline beats it, however late a worker comes", async () => {
    const { open, kill, clock } = await world();
    const engine = await open();
    const { id } = await engine.start(collect);
    await clock.advance("2m");
    await kill(engine);
    const run = (await open({ recover: false })).run(id);
    await run.signal("item", "in time");
    await clock.advance("2h");
    await open({ definitions: [collect] });
    await clock.advance("3h");
    expect(await run.result()).toEqual(["in time", "timeout", "timeout"]);
  });
});

describe("a cancel from another process", () => {
  async function cancelling(body) {
    const { open, clock } = await world();
    const undone = [];
    const job = workflow({
      name: "job",
      run: async (ctx) => {
        try {
          return await body(ctx);
        } finally {
          await ctx.step("undo", () => undone.push("undone"));
        }
      },
    });
    const engine = await open();
    const run = await engine.start(job);
    await clock.settle();
    await (await open({ recover: false })).run(run.id).cancel({ reason: "not needed" });
    return { engine, run, undone };
  }
  const untilAborted = (call) =>
    new Promise((_resolve, reject) => call.signal.addEventListener("abort", () => reject(call.signal.reason)));

  test.for([
    ["a sleep", (ctx) => ctx.sleep("30d")],
    ["a question", (ctx) => ctx.suspend({ reason: "Well?" })],
    ["a read", (ctx) => ctx.step("read", untilAborted, { effect: "read" })],
    ["code that catches it and returns", (ctx) => ctx.sleep("30d").catch(() => "fine")],
  ])("ends %s, and lets finally run once", async ([, body]) => {
    const { run, undone } = await cancelling(body);
    expect(await run.wait()).toMatchObject({ status: "cancelled", reason: "not needed", requests: [] });
    expect(undone).toEqual(["undone"]);
    await run.cancel();
    expect((await kindsOf(run)).filter((kind) => kind === "CancelRequested")).toHaveLength(1);
  });

  test("stops a whole tree, children first", async () => {
    const order = [];
    const level = (name, inner) =>
      workflow({ name, run: (ctx) => inner(ctx).finally(() => ctx.step("undo", () => order.push(name))) });
    const leaf = level("leaf", (ctx) => ctx.sleep("30d"));
    const middle = level("middle", (ctx) => Promise.all([ctx.child(leaf, 1), ctx.child(leaf, 2)]));
    const { engine, run } = await cancelling((ctx) => ctx.child(middle, null));
    await run.wait();
    expect(order).toEqual(["leaf", "leaf", "middle"]);
    expect((await engine.list()).runs.map(({ status }) => status)).toEqual(Array(4).fill("cancelled"));
  });

  test("waits for a write in flight, and records that it was done", async () => {
    const bank = gate();
    const write = (call) => untilAborted(call).catch(() => bank.opened);
    let completed;
    const { run, undone } = await cancelling((ctx) =>
      ctx.step("pay", write).catch((error) => {
        completed = error.details.completed;
      }),
    );
    expect(undone).toEqual([]);
    bank.open("paid");
    expect((await run.wait()).status).toBe("cancelled");
    expect([completed, undone]).toEqual([[{ tool: "pay", input: null, output: "paid" }], ["undone"]]);
    expect((await kindsOf(run)).slice(1, 4)).toEqual(["ToolCallRequested", "CancelRequested", "ToolCallCompleted"]);
  });

  test("never assumes that an aborted write was undone", async () => {
    const { run, undone } = await cancelling((ctx) => ctx.step("pay", untilAborted));
    const { status, requests } = await run.wait();
    expect([status, undone]).toEqual(["needs_reconciliation", []]);
    await run.resolve(requests[0].id, { output: "paid" });
    expect([(await run.wait()).status, undone]).toEqual(["cancelled", ["undone"]]);
  });
});

// Logs hold the clean-ups in this order, which follows from how many promises lie behind each method of the context.
test("branches that one cancel ends clean up in a fixed order", async () => {
  const { open, clock } = await world();
  const order = [];
  const child = workflow({ name: "child", run: (ctx) => ctx.sleep("1h") });
  const reading = gate();
  const run = (ctx) => {
    const branches = {
      sleep: ctx.sleep("1h"),
      signal: ctx.signal("go"),
      question: ctx.suspend({ reason: "Well?" }),
      child: ctx.child(child, null),
      step: ctx.step("read", () => reading.open() ?? gate().opened, { effect: "read" }),
    };
    const undo = ([name, work]) => work.catch(() => ctx.step(`undo ${name}`, () => order.push(name)));
    return Promise.all(Object.entries(branches).map(undo));
  };
  const started = await (await open()).start(workflow({ name: "branches", run }));
  await reading.opened;
  await started.cancel();
  await clock.settle();
  expect((await started.wait()).status).toBe("cancelled");
  expect(order).toEqual(["sleep", "step", "signal", "question", "child"]);
});

test("every event's time is written as the format spells it", async () => {
  const { open, clock } = await world();
  const delays = [1, 9, 90, 150, 749, 1, 1000, 61_020];
  const run = async (ctx) => {
    for (const ms of delays) await ctx.sleep(ms).then(() => ctx.now());
  };
  const started = await (await open()).start(workflow({ name: "times", run }));
  await clock.advance("2m");
  await started.result();
  const envelopes = [];
  for await (const { text } of started.events()) envelopes.push(JSON.parse(text));
  const observed = envelopes.filter(({ event }) => event.kind === "NowObserved");
  expect(observed).toHaveLength(delays.length);
  expect(observed.map(({ recorded_at }) => recorded_at)).toEqual(observed.map(({ event }) => event.payload.now));
});

test("a reason that is not text is refused before it can reach the log", async () => {
  const run = await (await (await world()).open()).start(workflow({ name: "w", run: (ctx) => ctx.signal("go") }));
  await expect(run.cancel({ reason: new Error("why") })).rejects.toMatchObject({ code: "invalid_option" });
  await expect(run.abandon({ reason: 404 })).rejects.toMatchObject({ code: "invalid_option" });
});

test("abandoning a run cancels its children", async () => {
  const engine = await (await world()).open();
  const child = workflow({ name: "child", run: (ctx) => ctx.suspend({ reason: "Well?" }) });
  const run = await engine.start(workflow({ name: "parent", run: (ctx) => ctx.child(child, null) }));
  const { status, requests } = await run.wait();
  expect([status, requests[0].id]).toEqual(["suspended", `${requests[0].runId}/question-1`]);
  await run.abandon();
  await expect(engine.run(requests[0].runId).result()).rejects.toMatchObject({ code: "run_cancelled" });
});

test("a run ends only once a write that its code left behind has settled", async () => {
  const { open, clock } = await world();
  const bank = gate();
  const hasty = workflow({
    name: "hasty",
    run: (ctx) => Promise.race([ctx.step("pay", () => bank.opened), ctx.sleep("1s")]),
  });
  const run = await (await open()).start(hasty);
  await clock.advance("2s");
  expect((await run.state()).status).toBe("running");
  bank.open();
  await run.result();
  expect((await kindsOf(run)).slice(-2)).toEqual(["ToolCallCompleted", "RunCompleted"]);
});
