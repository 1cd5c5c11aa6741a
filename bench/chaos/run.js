// Four workers on one PostgreSQL, while they are killed, frozen and cut off and the server is crashed.
// npm run chaos -- [--short] [--seed N]
// The seed fixes which faults come, on which worker and how far apart; what they hit depends on timing.
import { hash } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import { open } from "keelson";
import { startProxy } from "../../test/support/postgres-proxy.js";
import { startPostgres } from "../../test/support/postgres-server.js";
import { order } from "./app.js";
import { startBank } from "./bank.js";
import { Worker } from "./worker.js";

const { values: flags } = parseArgs({
  options: { short: { type: "boolean" }, seed: { type: "string", default: "1" } },
});
const [RUNS, ROUNDS] = flags.short ? [200, 1] : [2000, 8];
const WORKERS = 4;
const LEASE_MS = 2000;
const WRITES = ["charge", "mail", "ship"];
const PATIENCE_MS = 120_000;

function dice(name) {
  let throws = 0;
  return (sides) => hash("sha256", `${flags.seed} ${name} ${throws++}`, "buffer").readUInt32BE() % sides;
}

const roll = dice("faults");
const latency = dice("latency");
const server = await startPostgres();
const proxy = await startProxy(server.url);
const bank = await startBank(() => latency(200));
const env = { KEELSON_STORE: proxy.url, KEELSON_LEASE_MS: String(LEASE_MS), CHAOS_BANK: bank.url };
const workers = Array.from({ length: WORKERS }, () => new Worker(env));
await Promise.all(workers.map((worker) => worker.start()));
const engine = await open({ store: server.url, recover: false, onError() {} });
const ids = [];
const problems = [];

const FAULTS = {
  async SIGKILL(worker) {
    await worker.end("SIGKILL");
    await worker.start();
  },
  async "SIGSTOP past the lease"(worker) {
    worker.signal("SIGSTOP");
    await delay(2 * LEASE_MS);
    worker.signal("SIGCONT");
  },
  "dropped connections": () => proxy.dropAll(),
  "a commit's answer lost": () => proxy.loseAnswerTo(roll(2) ? "COMMIT" : "ToolCallRequested"),
  "database restart": () => server.restart(roll(2 * LEASE_MS)),
};

/** Starting again under the same id is how a caller gets past a store that is down. */
async function startOrder() {
  const id = `order-${ids.length}`;
  const options = { id, queue: ids.push(id) % 10 === 0 ? "limited" : undefined };
  const whileDown = (error) => (error.code === "store_unavailable" ? delay(100) : Promise.reject(error));
  while (!(await engine.start(order, id, options).catch(whileDown)));
}

/** Each fault comes on the heels of a wave of runs, once some of the wave's writes are under way. */
async function strike(name, wave) {
  const writesBefore = bank.counts.size;
  const starting = Promise.all(Array.from({ length: wave }, startOrder));
  const wanted = writesBefore + 1 + roll(wave);
  await waitFor("a wave's first writes", () => bank.counts.size >= wanted, 2);
  await Promise.all([FAULTS[name](workers[roll(WORKERS)]), starting]);
}

async function waitFor(what, holds, everyMs) {
  for (const deadline = Date.now() + PATIENCE_MS; !(await holds()); await delay(everyMs)) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}.`);
  }
}

async function allRuns() {
  const all = [];
  let cursor;
  do {
    const page = await engine.list({ cursor, limit: 500 });
    all.push(...page.runs);
    cursor = page.cursor;
  } while (cursor);
  return all;
}

async function isAtRest() {
  const { runs } = await engine.list({ status: ["queued", "running", "waiting", "needs_reconciliation"], limit: 1000 });
  const asking = new Set(runs.filter(({ requests }) => requests.length > 0).map(({ parentId }) => parentId));
  return runs.every(({ id, status, wakeAtMs }) => !wakeAtMs && (status === "needs_reconciliation" || asking.has(id)));
}

/** As an operator would: by looking at the bank. */
async function settleDoubts() {
  const parked = (await allRuns()).filter(({ status }) => status === "needs_reconciliation");
  for (const { id, reason, requests } of parked) {
    if (!reason || requests.length === 0) problems.push(`${id} is parked with no reason.`);
    for (const request of requests) {
      await engine
        .run(id)
        .resolve(request.id, bank.counts.has(request.details.input) ? { output: 1 } : { retry: true });
    }
  }
  return parked.length;
}

const startedAt = Date.now();
const names = Object.keys(FAULTS);
try {
  for (let round = 0; round < ROUNDS; round++) {
    for (const left = [...names]; left.length > 0; ) {
      await strike(left.splice(roll(left.length), 1)[0], RUNS / ROUNDS / names.length);
    }
    console.log(`${ids.length} of ${RUNS} runs started, ${bank.counts.size} writes received`);
  }
  await waitFor("every run to end or park", isAtRest, 500);
  const parked = await settleDoubts();
  await waitFor("the settled runs to end", isAtRest, 500);
  const verified = await engine.verify();
  const twice = [...bank.counts].filter(([, count]) => count > 1);
  const missing = ids.flatMap((id) => WRITES.map((write) => `${id}/${write}`)).filter((key) => !bank.counts.has(key));
  const unfinished = (await allRuns()).filter(({ status }) => status !== "completed");
  problems.push(
    ...twice.map(([key, count]) => `${key} arrived ${count} times.`),
    ...missing.map((key) => `${key} never arrived.`),
    ...unfinished.map(({ id, status, reason }) => `${id} is ${status}: ${reason}`),
    ...verified.problems.map(({ message }) => message),
  );
  console.log(`
Seed ${flags.seed}, ${WORKERS} workers, ${Math.round((Date.now() - startedAt) / 1000)} s. ${ROUNDS} each of: ${names.join(", ")}.
${ids.length} runs: ${ids.length - parked} ended by themselves, ${parked} parked on a write in doubt and were then settled.
${bank.counts.size} writes arrived, ${twice.length} of them more than once.
${verified.runs - verified.problems.length} of ${verified.runs} logs verify, children included.`);
} catch (error) {
  const { runs } = await engine.list({ status: ["queued", "running", "waiting", "blocked"], limit: 10 });
  problems.push(error.stack, ...runs.map((run) => JSON.stringify(run)));
}
await Promise.all(workers.map((worker) => worker.end("SIGTERM")));
problems.push(...workers.flatMap(({ deaths }) => deaths.map((death) => `A worker died by itself, ${death}`)));
await engine.close();
bank.close();
proxy.close();
await server.stop();
for (const problem of problems.slice(0, 30)) console.error(problem);
console.log(problems.length === 0 ? "Passed." : `FAILED, with ${problems.length} problems.`);
process.exitCode = problems.length === 0 ? 0 : 1;
