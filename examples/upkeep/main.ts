// Backs up a live store, then prunes the run that ended long ago and keeps the one that still waits.
import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { open, workflow } from "keelson";
import { testClock } from "keelson/testing";

const order = workflow({
  name: "order",
  run: (ctx, needsReview: boolean) => needsReview && ctx.suspend({ reason: "Ship?" }),
});

const dir = await mkdtemp(join(tmpdir(), "keelson-upkeep-"));
const clock = testClock();
const engine = await open({ store: join(dir, "runs.db"), clock });
await (await engine.start(order, false, { id: "shipped" })).wait();
await (await engine.start(order, true, { id: "in-review" })).wait();
await clock.advance("45d");

await engine.backup(join(dir, "backup.db"));
console.log("Would remove:", (await engine.prune({ olderThan: "30d", dryRun: true })).runs);
assert.deepEqual((await engine.prune({ olderThan: "30d" })).runs, ["shipped"]);

const backup = await open({ store: join(dir, "backup.db"), recover: false });
assert.deepEqual([(await engine.verify()).runs, (await backup.verify()).runs], [1, 2]);
await Promise.all([engine.close(), backup.close()]);
await rm(dir, { recursive: true });
