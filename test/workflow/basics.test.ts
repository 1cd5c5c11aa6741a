import { NotApplied, tool, workflow } from "keelson";
import { expect, test } from "vitest";
import { z } from "zod";
import { crashTest, eventsOf, gate, kindsOf, openEngine, world } from "../support/engine.ts";

function disputeOver(refunds) {
  const refund = tool({
    name: "refund",
    inputSchema: z.object({ order: z.string(), cents: z.number() }),
    execute: (input) => refunds.push(input),
  });
  return workflow({
    name: "dispute",
    run: async (ctx, { order }) => {
      const paid = await ctx.step("load", () => 900, { effect: "read" });
      const { cents } = await ctx.suspend({ reason: "Refund?", schema: z.object({ cents: z.number().max(paid) }) });
      await ctx.sleep("2h");
      return ctx.call(refund, { order, cents });
    },
  });
}

test("a workflow asks, sleeps and writes, in a new process each time", async () => {
  const refunds = [];
  const dispute = disputeOver(refunds);
  const { open, kill, clock } = await world();
  const first = await open();
  const asked = await (await first.start(dispute, { order: "A-17" }, { id: "A-17" })).wait();
  expect(asked).toMatchObject({ status: "suspended", requests: [{ kind: "question", reason: "Refund?" }] });
  await kill(first);

  const second = await open({ definitions: [dispute] });
  await second.run("A-17").resume(asked.requests[0].id, { cents: 500 });
  expect(await second.run("A-17").wait({ until: "parked" })).toMatchObject({ status: "waiting" });
  await kill(second);

  const run = (await open({ definitions: [dispute] })).run("A-17");
  await clock.advance("1h");
  expect(refunds).toEqual([]);
  await clock.advance("1h");
  expect(await run.result()).toBe(1);
  expect(refunds).toEqual([{ order: "A-17", cents: 500 }]);
  expect(await kindsOf(run)).toEqual([
    ...["RunStarted", "ToolCallRequested", "ToolCallCompleted", "Suspended", "Resumed", "TimerStarted", "TimerFired"],
    ...["ToolCallRequested", "ToolCallCompleted", "RunCompleted"],
  ]);
});

test("the same workflow survives a crash at every point", async () => {
  const refunds = [];
  const report = await crashTest(disputeOver(refunds), {
    input: { order: "A-17" },
    reset: () => refunds.splice(0),
    answer: () => ({ cents: 500 }),
    check: () => expect(refunds).toEqual([{ order: "A-17", cents: 500 }]),
  });
  expect(report.problems).toEqual([]);
  expect(report.points.length).toBeGreaterThan(15);
  expect(report.doubts.length).toBeGreaterThan(1);
});

test("what a workflow throws fails its run, and comes back whole", async () => {
  const engine = await openEngine();
  const failing = workflow({
    name: "failing",
    run: (ctx) =>
      ctx.step("charge", () => {
        throw Object.assign(new NotApplied("Declined.", { retry: false, cause: new RangeError("limit") }), {
          code: 402,
        });
      }),
  });
  const run = await engine.start(failing);
  await expect(run.result()).rejects.toMatchObject({ name: "NotApplied", code: 402, cause: { name: "RangeError" } });
  expect(await run.state()).toMatchObject({ status: "failed", reason: "Declined.: limit" });
  expect((await eventsOf(run)).at(-1).kind).toBe("RunFailed");
});

test("a used id gives the same run, or run_exists when definition or input differ", async () => {
  const engine = await openEngine();
  let calls = 0;
  const count = workflow({ name: "count", run: (ctx) => ctx.step("count", () => ++calls) });
  const runs = await Promise.all([1, 2, 3].map(() => engine.start(count, { a: 1, b: 2 }, { id: "one" })));
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual([1, 1, 1]);
  expect(await (await engine.start("count", { b: 2, a: 1 }, { id: "one" })).result()).toBe(1);
  await expect(engine.start(count, { a: 2 }, { id: "one" })).rejects.toMatchObject({ code: "run_exists" });
  const other = workflow({ name: "other", run: () => 0 });
  await expect(engine.start(other, { a: 1, b: 2 }, { id: "one" })).rejects.toMatchObject({ code: "run_exists" });
});

test("an engine that lacks the definition leaves a run queued for one that has it", async () => {
  const { open } = await world();
  const double = workflow({ name: "double", run: (_ctx, n) => n * 2 });
  const run = await (await open({ recover: false })).start(double, 21);
  expect((await run.wait({ until: "parked" })).status).toBe("queued");
  await open({ definitions: [double] });
  expect(await run.result()).toBe(42);
});

test("a setting that a tool does not have is refused, so that no gate is silently lost", () => {
  const declare = (more) => () => tool({ name: "pay", execute: () => 1, ...more });
  expect(declare({ needsApproval: true })).toThrow(expect.objectContaining({ hint: 'Did you mean "approval"?' }));
  expect(declare({ retry: { backoff: "soon" } })).toThrow(/not a duration/);
});

test("using the context inside a step throws", async () => {
  const engine = await openEngine();
  const nested = workflow({ name: "nested", run: (ctx) => ctx.step("outer", () => ctx.step("inner", () => 1)) });
  await expect((await engine.start(nested)).result()).rejects.toMatchObject({ code: "context_in_step" });
});

test.for([
  ["an unknown option", { ID: "a" }, "invalid_option"],
  ["an empty id", { id: " " }, "invalid_name"],
  ["an id with a line break", { id: "a\nb" }, "invalid_name"],
  ["a label that is not text", { labels: { n: 1 } }, "invalid_labels"],
  ["an unknown queue", { queue: "mail" }, "invalid_queue"],
  ["an unknown supervision", { supervise: "writes" }, "invalid_option"],
  ["a negative budget", { budget: { tokens: -1 } }, "invalid_budget"],
])("start refuses %s and stores nothing", async ([, options, code]) => {
  const engine = await openEngine();
  await expect(engine.start(workflow({ name: "w", run: () => 0 }), null, options)).rejects.toMatchObject({ code });
  expect((await engine.list()).runs).toEqual([]);
});

test.for([
  ["a question as a bare string", (ctx) => ctx.suspend("Approve?")],
  ["a mistyped timeout", (ctx) => ctx.suspend({ reason: "Well?", timout: 5 })],
  ["a bare timeout", (ctx) => ctx.signal("go", 10)],
  ["an invalid date", (ctx) => ctx.sleep(new Date("soon"))],
  ["a queue for a child", (ctx) => ctx.child(workflow({ name: "child", run: () => 1 }), null, { queue: "mail" })],
])("the context refuses %s", async ([, run]) => {
  const started = await (await openEngine()).start(workflow({ name: "w", run }));
  await expect(started.result()).rejects.toMatchObject({ code: expect.stringMatching(/^invalid_/) });
});

test("workflow code can tell NotApplied by instanceof", async () => {
  const decline = () => Promise.reject(new NotApplied("Declined.", { retry: false }));
  const run = (ctx) => ctx.step("pay", decline).catch((error) => error instanceof NotApplied);
  expect(await (await (await openEngine()).start(workflow({ name: "w", run }))).result()).toBe(true);
});

test("code that goes on after its run has parked is reported", async () => {
  const [outside, reported] = [gate(), gate()];
  const run = (ctx) => Promise.all([ctx.signal("go"), outside.opened.then(() => ctx.step("late", () => 1))]);
  await (await (await openEngine({ onError: reported.open })).start(workflow({ name: "w", run }))).wait({
    until: "parked",
  });
  outside.open();
  expect((await reported.opened).code).toBe("awaited_outside_context");
});
