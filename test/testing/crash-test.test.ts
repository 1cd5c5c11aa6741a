import { open, workflow } from "keelson";
import { crashTest, memoryStore, testClock } from "keelson/testing";
import { expect, test } from "vitest";

const kindsIn = ({ problems }) => [...new Set(problems.map(({ kind }) => kind))];

test("a probe that denies a write which happened is reported as a repeated write, with the point", async () => {
  const reconcile = () => ({ fate: "neverDispatched" });
  const report = await crashTest(workflow({ name: "w", run: (ctx) => ctx.step("pay", () => "paid", { reconcile }) }));
  expect(report.problems[0]).toEqual({
    kind: "repeated_write",
    point: "after the call of pay (write, at position 1)",
    message: "The call of pay went out 2 times, not 1.",
  });
});

test("a write declared as a read changes the result and fails the check", async () => {
  let balance;
  const report = await crashTest(
    workflow({ name: "w", run: (ctx) => ctx.step("pay", () => --balance, { effect: "read" }) }),
    {
      reset: () => (balance = 10),
      check: () => expect(balance).toBe(9),
    },
  );
  expect(kindsIn(report)).toEqual(["failed_check", "changed_result"]);
});

test("code that goes by something outside its context is reported as non-deterministic", async () => {
  let executions = 0;
  const report = await crashTest(
    workflow({ name: "w", run: (ctx) => ctx.step(`step ${++executions}`, () => 1, { effect: "idempotent" }) }),
  );
  expect(kindsIn(report)).toEqual(["non_determinism"]);
  expect(report.problems[0].message).toMatch(/position 1 the log has idempotent step \d+/);
});

test("a run that nobody answers is reported as stuck, and is not crashed", async () => {
  const report = await crashTest(workflow({ name: "w", run: (ctx) => ctx.suspend({ reason: "Well?" }) }));
  expect(report).toMatchObject({ points: [], problems: [{ kind: "stuck", point: "no crash" }] });
});

test("recorded times and random values are no reason for a report", async () => {
  const run = async (ctx) => [
    ctx.now(),
    ctx.uuid(),
    await ctx.step("pay", () => 1),
    await ctx.sleep("9d"),
    ctx.now(),
    ctx.uuid(),
  ];
  expect((await crashTest(workflow({ name: "w", run }))).problems).toEqual([]);
});

test("a skipping clock passes a year of sleeps at once", async () => {
  const clock = testClock({ skip: true });
  const engine = await open({ store: await memoryStore(clock), clock });
  const monthly = workflow({
    name: "monthly",
    run: async (ctx) => {
      for (let month = 0; month < 12; month++) await ctx.sleep("30d");
      return ctx.now();
    },
  });
  expect(await (await engine.start(monthly)).result()).toEqual(new Date("2030-12-27T00:00:00Z"));
  await engine.close();
});

test("a run that fails by itself is reported, so that a forgotten input does not pass", async () => {
  const report = await crashTest(workflow({ name: "w", run: (_ctx, input) => input.order }));
  expect(kindsIn(report)).toEqual(["failed_run"]);
});
