// Two engines declare one schedule, and each weekday's tick starts one run. A test clock plays the week.
import assert from "node:assert/strict";
import { open, type Schedule, workflow } from "keelson";
import { memoryStore, testClock } from "keelson/testing";

const report = workflow({ name: "report", run: (_ctx, day: Date) => `Report for ${day.toDateString()}` });
const schedules: Schedule[] = [
  { name: "daily", cron: "30 9 * * MON-FRI", timezone: "Europe/Oslo", definition: report, input: (tick: Date) => tick },
];

const clock = testClock();
const store = await memoryStore(clock);
const [first, second] = await Promise.all([open({ store, clock, schedules }), open({ store, clock, schedules })]);
await clock.advance("7d");

const { runs } = await first.list({ status: "completed" });
console.log(runs.map(({ id }) => id).join("\n"));
assert.equal(runs.length, 5);
await Promise.all([first.close(), second.close()]);
