// The process that the "parked" case measures. It reports over IPC.
import { setTimeout as delay } from "node:timers/promises";
import { open, workflow } from "keelson";

export const parked = workflow({
  name: "parked",
  run: (ctx, n) => (n % 2 === 0 ? ctx.sleep("30d") : ctx.suspend({ reason: `Approve order ${n}?` })),
});

export const listener = workflow({
  name: "listener",
  async run(ctx) {
    await ctx.signal("ping");
    await ctx.step("report", () => process.send({ heardAt: String(process.hrtime.bigint()) }), { effect: "read" });
  },
});

if (process.argv[1] === import.meta.filename) {
  await open({ store: process.argv[2], definitions: [parked, listener] });
  await delay(1000);
  const before = process.cpuUsage();
  await delay(5000);
  const { user, system } = process.cpuUsage(before);
  process.send({ cpuPercent: (user + system) / 50_000, megabytes: process.memoryUsage.rss() / 1e6 });
}
