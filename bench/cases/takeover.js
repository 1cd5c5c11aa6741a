// With the default lease, how long a lost worker's runs stand still. The worker is frozen, which to the others is the
// same as a machine that has gone: one that is killed on their own host is provably dead, and is replaced sooner.
import { chmodSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { open } from "keelson";
import { findPostgres, startPostgres } from "../../test/support/postgres-server.js";
import { order } from "../chaos/app.js";
import { startBank } from "../chaos/bank.js";
import { Worker } from "../chaos/worker.js";

const RUNS = 100;
const TARGET_SECONDS = 30;

export default async function takeover({ dir }) {
  if (!findPostgres()) {
    console.error("SKIPPING the takeover figure: there is no initdb.");
    return [];
  }
  // Under root, PostgreSQL runs as another user, who must reach its data.
  chmodSync(dir, 0o755);
  const server = await startPostgres({ parent: dir });
  let requests = 0;
  // Each run's first read hangs, so the first worker holds them all.
  const bank = await startBank(() => (++requests <= RUNS ? 600_000 : 0));
  const env = { KEELSON_STORE: server.url, KEELSON_LEASE_MS: "", CHAOS_BANK: bank.url };
  const [lost, heir] = [new Worker(env), new Worker(env)];
  const engine = await open({ store: server.url, recover: false });
  const until = async (holds) => {
    for (const deadline = Date.now() + 120_000; !holds(); await delay(20)) {
      if (Date.now() > deadline) throw new Error("The runs did not move.");
    }
  };
  try {
    const ids = Array.from({ length: RUNS }, (_, index) => `order-${index}`);
    await Promise.all(ids.map((id) => engine.start(order, id)));
    await lost.start();
    await until(() => requests === RUNS);
    lost.signal("SIGSTOP");
    const frozenAt = performance.now();
    await heir.start();
    await until(() => ids.every((id) => bank.counts.has(`${id}/charge`)));
    const value = (performance.now() - frozenAt) / 1000;
    const name = `PostgreSQL: from losing a worker until all its ${RUNS} runs have made their next write`;
    return [{ name, value, unit: "s", target: `< ${TARGET_SECONDS}`, met: value < TARGET_SECONDS }];
  } finally {
    await Promise.all([lost.end("SIGKILL"), heir.end("SIGKILL"), engine.close()]);
    bank.close();
    await server.stop();
  }
}
