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

async function measure(store, items) {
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
  const [startedAt, baseBytes] = [performance.now(), process.memoryUsage.rss()];
  const output = await (await engine.start(definition, list)).result();
  const ms = performance.now() - startedAt;
  const megabytes = (process.resourceUsage().maxRSS * 1024 - baseBytes) / 2 ** 20;
  await engine.close();
  if (output.join() !== list.join()) throw new Error("The map gave the wrong results.");
  return { ms, megabytes };
}

async function inProcess(dir, name, items) {
  const { stdout } = await promisify(execFile)(process.execPath, [SELF, join(dir, `${name}.db`), String(items)]);
  return JSON.parse(stdout);
}

export default async function graphMap({ dir }) {
  const rounds = [];
  for (let round = 0; round < 3; round++) rounds.push(await inProcess(dir, `small-${round}`, 1000));
  const small = rounds.sort((a, b) => a.ms - b.ms)[1];
  const large = await inProcess(dir, "large", 10_000);
  const atMost = (name, value, unit, most) => ({ name, value, unit, target: `<= ${most}`, met: value <= most });
  const idealMs = (1000 / CONCURRENCY) * WAIT_MS;
  return [
    atMost("Map of 1,000 children of 50 ms, 100 at a time (median of 3)", small.ms, "ms", 2 * idealMs),
    atMost("Map of 10,000 against 1,000: time", large.ms / small.ms, "x", 12),
    atMost("Map of 10,000 against 1,000: added peak memory", large.megabytes / small.megabytes, "x", 12),
    { name: "Map of 10,000: added peak memory", value: large.megabytes, unit: "MB" },
  ];
}

if (process.argv[1] === SELF) console.log(JSON.stringify(await measure(process.argv[2], Number(process.argv[3]))));
