// Twelve syncs for four accounts: three at a time, and never two for one account.
import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { open, workflow } from "keelson";
import { memoryStore } from "keelson/testing";

const busy = new Set<string>();
let most = 0;
const sync = workflow({
  name: "sync",
  run: (ctx, account: string) =>
    ctx.step("push", async () => {
      assert(!busy.has(account));
      most = Math.max(most, busy.add(account).size);
      await delay(50);
      busy.delete(account);
    }),
});

const engine = await open({
  store: await memoryStore(),
  queues: { crm: { concurrency: 3, perKey: 1, rate: { limit: 100, per: "1m" } } },
});
const runs = await Promise.all(
  [..."aaabbbcccddd"].map((account) => engine.start(sync, account, { queue: "crm", queueKey: account })),
);
await Promise.all(runs.map((run) => run.result()));
console.log(`${runs.length} runs, at most ${most} at once`);
assert(most <= 3);

// This would also wait for calls in flight, and leave their runs for the next process.
await engine.close({ graceMs: 5000 });
