// One engine doing one task, in a process of its own. Times count from the start of the process.
import { createHash } from "node:crypto";
import { appendFileSync, writeSync } from "node:fs";
import { join } from "node:path";

const { adapter, place, task, plan, rounds } = JSON.parse(process.argv[2]);
const FILLER = "x".repeat(170);
let executed = 0;

/** Reports and dies at once, as a crash would. */
function dieWith(report) {
  writeSync(3, JSON.stringify(report));
  process.kill(process.pid, "SIGKILL");
}

/** The body of every step, in every engine: 200 bytes of JSON, or 2 KB of random base64. */
function step({ chat, fatalStep }, index) {
  executed++;
  if (index === fatalStep) appendFileSync(join(place.dir, "effects"), "!");
  if (task === "crash" && index === fatalStep) dieWith({});
  if (task === "recover" && index > fatalStep) {
    dieWith({ ms: performance.now(), megabytes: process.resourceUsage().maxRSS / 1024 });
  }
  if (task === "firstStep") dieWith({ ms: performance.now() });
  if (!chat) return { index, done: true, filler: FILLER };
  return createHash("shake256", { outputLength: 1536 }).update(String(index)).digest("base64");
}

const { connect } = await import(`./engines/${adapter}.js`);
const engine = await connect(place, step);

async function timeRound(round) {
  executed = 0;
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: plan.runs }, (_, run) => engine.run(`${round}-${run}`, plan)));
  const ms = performance.now() - startedAt;
  if (executed !== plan.runs * plan.steps) throw new Error(`${executed} of ${plan.runs * plan.steps} steps ran.`);
  return ms;
}

const report = {};
if (task === "time") {
  await timeRound("warm");
  report.times = [];
  for (let round = 0; round < rounds; round++) report.times.push(await timeRound(round));
} else if (task === "recover") {
  // Some engines wait for their server with nothing that keeps a process alive.
  setInterval(() => {}, 1000);
  await engine.recover?.("victim", plan);
  await new Promise(() => {});
} else {
  await engine.run(task === "crash" ? "victim" : `run-${process.pid}`, plan);
  report.durability = await engine.durability?.();
}
await engine.close();
writeSync(3, JSON.stringify(report));
process.exit(0);
