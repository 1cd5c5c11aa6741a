// What 100,000 sleeping and suspended runs cost an idle worker, and how soon a signal from another process arrives.
import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { open } from "keelson";
import { listener, parked } from "../parked-worker.js";

const RUNS = 100_000;
const SIGNALS = 300;

async function idleWorker(store) {
  const worker = fork(join(import.meta.dirname, "../parked-worker.js"), [store]);
  const [idle] = await once(worker, "message");
  return { worker, ...idle };
}

export default async function measure({ dir }) {
  const store = join(dir, "parked.db");
  const filler = await open({ store });
  const park = async (definition, n) => (await filler.start(definition, n)).wait({ until: "parked" });
  for (let from = 0; from < RUNS; from += 500)
    await Promise.all(Array.from({ length: 500 }, (_, n) => park(parked, from + n)));
  const listeners = await Promise.all(Array.from({ length: SIGNALS }, () => park(listener)));
  await filler.close();

  const empty = await idleWorker(join(dir, "empty.db"));
  empty.worker.kill();
  const { worker, megabytes, cpuPercent } = await idleWorker(store);
  const sender = await open({ store, recover: false });
  const delays = [];
  for (const [index, { id }] of listeners.entries()) {
    // Out of step with the worker's polling.
    await delay(index % 23);
    const hearing = once(worker, "message");
    const sentAt = process.hrtime.bigint();
    await sender.run(id).signal("ping");
    delays.push(Number(BigInt((await hearing)[0].heardAt) - sentAt) / 1e6);
  }
  worker.kill();
  await sender.close();

  const added = megabytes - empty.megabytes;
  const p99 = delays.sort((a, b) => a - b)[Math.ceil(SIGNALS * 0.99) - 1];
  return [
    {
      name: "Memory that 100,000 parked runs add to a worker",
      value: added,
      unit: "MB",
      target: "< 50",
      met: added < 50,
    },
    { name: "Its processor use when idle", value: cpuPercent, unit: "% of a core", target: "< 2", met: cpuPercent < 2 },
    { name: "A signal from another process, 99th percentile", value: p99, unit: "ms", target: "< 100", met: p99 < 100 },
  ];
}
