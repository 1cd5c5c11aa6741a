import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { open, workflow } from "keelson";
import { describe, expect, onTestFinished, test } from "vitest";
import { until, workspace } from "../cli/support.ts";
import { eventsOf } from "../support/engine.ts";
import { lacksPostgres, newPostgresStore } from "../support/postgres.ts";
import { startPostgres } from "../support/postgres-server.js";
import { batch, transfer } from "./app.js";

const APP = fileURLToPath(new URL("app.js", import.meta.url));
const LEASE_MS = 800;

/** Real `keelson worker` processes, and an engine that only starts runs and reads them. */
async function cluster({ store = newPostgresStore().url, leaseMs = 60_000 } = {}) {
  const client = await open({ store, recover: false, onError() {} });
  onTestFinished(() => client.close());
  const sh = workspace({ KEELSON_STORE: store, KEELSON_LEASE_MS: String(leaseMs) });
  const worker = async (...flags) => {
    const started = sh.start("worker", APP, ...flags);
    await until(() => started.seen.stdout.includes("Working on") || started.child.exitCode !== null);
    expect(started.seen.stdout, started.seen.stderr).toContain("2 definitions");
    return started;
  };
  const effects = () => sh.lines("effects");
  return {
    client,
    worker,
    effects,
    go: () => sh.write("go", ""),
    begun: (count = 1) => until(() => effects().length >= count),
  };
}

/** Until a new owner has stored the doubt. A reader sees it sooner, through the lapsed lease. */
async function parkedByAnother(client, run) {
  await until(async () => (await client.bareStore.run(run.id)).status === "needs_reconciliation");
}

describe.skipIf(lacksPostgres())("keelson worker", () => {
  test("keeps a write that outlasts five leases while a second worker looks on, and takes only what it has loaded", async () => {
    const { client, worker, effects, go, begun } = await cluster({ leaseMs: LEASE_MS });
    const unloaded = await client.start(workflow({ name: "unloaded", run() {} }));
    await Promise.all([worker(), worker()]);
    const run = await client.start(transfer);
    await begun();
    await delay(5 * LEASE_MS);
    go();
    expect(await run.wait()).toMatchObject({ status: "completed" });
    expect(effects()).toEqual(["debit", "credit"]);
    expect(await unloaded.state()).toMatchObject({ status: "queued" });
  });

  test.for(["blocked", "stopped"])("that was %s past its lease stores and sends nothing more", async (how) => {
    const { client, worker, effects, go, begun } = await cluster({ leaseMs: LEASE_MS });
    const run = await client.start(transfer, { blocking: how === "blocked" });
    const zombie = await worker();
    await begun();
    await worker();
    if (how === "stopped") {
      expect(await run.state()).toMatchObject({ status: "running" });
      zombie.child.kill("SIGSTOP");
    }
    await parkedByAnother(client, run);
    const log = await eventsOf(run);
    go();
    zombie.child.kill("SIGCONT");
    await delay(LEASE_MS / 2);
    zombie.child.kill("SIGTERM");
    expect((await zombie.done).code).toBe(0);
    expect([effects(), await eventsOf(run)]).toEqual([["debit"], log]);
    await run.resolve((await run.state()).requests[0].id, { output: null });
    await run.result();
    expect(effects()).toEqual(["debit", "credit"]);
  });

  test("drains on SIGTERM: the write in flight is recorded, and the next worker does the rest", async () => {
    const { client, worker, effects, go, begun } = await cluster();
    const run = await client.start(transfer);
    const leaving = await worker();
    await begun();
    leaving.child.kill("SIGTERM");
    await until(() => leaving.seen.stderr.includes("Draining"));
    go();
    expect((await leaving.done).code).toBe(0);
    expect([effects(), (await run.state()).status]).toEqual([["debit"], "queued"]);
    await worker();
    await run.result();
    expect(effects()).toEqual(["debit", "credit"]);
  });
});

describe.skipIf(lacksPostgres({ ownServer: true }))("a database restart", () => {
  test("while a dead worker's 200 runs are being recovered leaves each one ended or parked with a reason", async () => {
    const server = await startPostgres();
    onTestFinished(() => server.stop());
    const { client, worker, effects, go, begun } = await cluster({ store: server.url, leaseMs: 3000 });
    const kinds = Array.from({ length: 200 }, (_, index) => (index % 4 === 0 ? "write" : "read"));
    const runs = await Promise.all(kinds.map((effect) => client.start(batch, effect)));
    const doomed = await worker();
    await begun(200);
    const heir = await worker("--concurrency", "20");
    doomed.child.kill("SIGKILL");
    await begun(201);
    go();
    await server.restart();
    await until(async () => (await client.bareStore.runs({ statuses: ["queued", "running"], limit: 1 })).length === 0);
    const states = await Promise.all(runs.map((run) => run.state()));
    const parked = states.filter(({ status }) => status !== "completed");
    expect(parked.every(({ status, reason }) => status === "needs_reconciliation" && reason)).toBe(true);
    expect(parked.length).toBeGreaterThanOrEqual(50);
    expect(parked.length).toBeLessThanOrEqual(70);
    const writes = effects().filter((line) => !line.startsWith("read"));
    expect(new Set(writes).size).toBe(writes.length);
    expect([heir.child.exitCode, (await client.verify()).problems]).toEqual([null, []]);
  });
});
