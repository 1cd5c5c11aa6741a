import { workflow } from "keelson";
import { expect, test } from "vitest";
import { crashTest, world } from "../support/engine.ts";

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
