// Maps of child runs on a SQLite file. Each is measured in a process of its own, so that its memory is its own.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { graph, open, tool } from "keelson";

const CONCURRENCY = 100;
const WAIT_MS = 50;
const SELF = fileURLToPath(import.meta.url);

/** The time of each round, and what the first added to the peak of memory. */
async function measure(store, items, rounds) {
  const wait = tool({ name: "wait", effect: "read", execute: (item) => sleep(WAIT_MS, item) });
  const definition = graph({
    name: "waits",
    nodes: {
      each: { kind: "map", over: "$", concurrency: CONCURRENCY, body: "wait" },
      wait: { kind: "tool", tool: wait },
    },
  });
  const engine = await open({ store, definitions: [definition] });
  const list = Array.from({ length: items }, (_, index) => index);
  const baseBytes = process.memoryUsage.rss();
  const figures = { times: [] };
  for (let round = 0; round < rounds; round++) {
    const startedAt = performance.now();
    const output = await (await engine.start(definition, list)).result();
    figures.times.push(performance.now() - startedAt);
    figures.megabytes ??= (process.resourceUsage().maxRSS * 1024 - baseBytes) / 2 ** 20;
    if (output.join() !== list.join()) throw new Error("The map gave the wrong results.");
  }
  await engine.close();
  return figures;
}

async function inProcess(dir, items, rounds) {
  const { stdout } = await promisify(execFile)(process.execPath, [SELF, join(dir, `${items}.db`), items, rounds]);
  return JSON.parse(stdout);
}

export default async function graphMap({ dir }) {
  const small = await inProcess(dir, 1000, 10);
  const large = await inProcess(dir, 10_000, 1);
  const [first, ...later] = small.times;
  const atMost = (name, value, unit, most) => ({ name, value, unit, target: `<= ${most}`, met: value <= most });
  const twiceIdealMs = 2 * (1000 / CONCURRENCY) * WAIT_MS;
  return [
    atMost("Map of 1,000 children of 50 ms, 100 at a time, first in a process", first, "ms", twiceIdealMs),
    atMost("The same map again (median of 9)", later.sort((a, b) => a - b)[4], "ms", twiceIdealMs),
    atMost("Map of 10,000 against 1,000: time", large.times[0] / first, "x", 12),
    atMost("Map of 10,000 against 1,000: added peak memory", large.megabytes / small.megabytes, "x", 12),
    { name: "Map of 10,000: added peak memory", value: large.megabytes, unit: "MB" },
  ];
}

if (process.argv[1] === SELF) {
  const [store, items, rounds] = process.argv.slice(2);
  console.log(JSON.stringify(await measure(store, Number(items), Number(rounds))));
}
