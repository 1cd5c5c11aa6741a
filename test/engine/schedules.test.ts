import { workflow } from "keelson";
import { expect, test } from "vitest";
import { world } from "../support/engine.ts";

const report = (says = "old") => workflow({ name: "report", run: (_ctx, day) => `${says} ${day}` });
const nightly = (more = {}) => ({
  name: "nightly",
  cron: "30 2 * * *",
  definition: report(),
  input: async (tick) => tick.toISOString().slice(0, 10),
  ...more,
});
const ids = async (engine) => (await engine.list({ limit: 1000 })).runs.map(({ id }) => id).reverse();

test("a tick fires once, however many engines declare it", async () => {
  const { open, clock } = await world();
  const [engine] = await Promise.all([1, 2, 3].map(() => open({ schedules: [nightly()] })));
  await clock.advance("2d");
  expect(await ids(engine)).toEqual(["nightly@2030-01-01T02:30:00Z", "nightly@2030-01-02T02:30:00Z"]);
  expect(await engine.run("nightly@2030-01-02T02:30:00Z").result()).toBe("old 2030-01-02");
  expect(await (await open({ recover: false })).schedules()).toMatchObject([
    { name: "nightly", lastRunId: "nightly@2030-01-02T02:30:00Z", nextAtMs: Date.parse("2030-01-03T02:30Z") },
  ]);
});

test.for([
  ["spring", "88d", ["03-30T01:30", "03-31T01:00", "04-01T00:30"]],
  ["autumn", "298d", ["10-26T00:30", "10-27T00:30", "10-28T01:30"]],
])("a daily time that the %s clock change skips or repeats fires once that day", async ([, until, times]) => {
  const { open, clock } = await world();
  await clock.advance(until);
  const engine = await open({ schedules: [nightly({ timezone: "Europe/Oslo" })] });
  await clock.advance("3d");
  expect(await ids(engine)).toEqual(times.map((time) => `nightly@2030-${time}:00Z`));
});

test("a frequent schedule keeps firing through the hour that autumn repeats, and never twice for one time", async () => {
  const { open, clock } = await world();
  await clock.advance(298 * 86_400_000 + 23 * 3_600_000);
  const engine = await open({ schedules: [nightly({ cron: "*/30 * * * *", timezone: "Europe/Oslo" })] });
  await clock.advance("4h");
  const times = (await ids(engine)).map((id) => id.slice(19, 24));
  expect(times).toEqual([...new Set(times)]);
  expect([times[0], ...times.slice(-3)]).toEqual(["23:30", "02:00", "02:30", "03:00"]);
});

test.for([
  ["latest", ["03"]],
  ["all", ["01", "02", "03"]],
  ["skip", []],
])("ticks that were missed follow the rule %s", async ([missed, days]) => {
  const { open, kill, clock } = await world();
  await kill(await open({ schedules: [nightly({ missed })] }));
  await clock.advance("3d");
  const engine = await open({ schedules: [nightly({ missed })] });
  expect(await ids(engine)).toEqual(days.map((day) => `nightly@2030-01-${day}T02:30:00Z`));
});

test("a tick after a deploy uses the new definition", async () => {
  const { open, kill, clock } = await world();
  const before = await open({ schedules: [nightly()] });
  await clock.advance("1d");
  await kill(before);
  const after = await open({ schedules: [nightly({ definition: report("new") })] });
  await clock.advance("1d");
  expect(await Promise.all((await ids(after)).map((id) => after.run(id).result()))).toEqual([
    "old 2030-01-01",
    "new 2030-01-02",
  ]);
});

test.for([
  { cron: "every day" },
  { cron: "0 0 30 2 *" },
  { timezone: "Oslo" },
  { missed: "never" },
  { timeZone: "UTC" },
])("a schedule with %j is refused", async (fault) => {
  const { open } = await world();
  await expect(open({ schedules: [nightly(fault)] })).rejects.toMatchObject({ code: "invalid_schedule" });
});
