// The HTTP API on a SQLite file. The server has a process of its own, and is measured through the client.
import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { open, workflow } from "keelson";
import { Client } from "keelson/client";
import { decodeAgentEnvelope, foldAgentLog } from "keelson/log";
import { serve } from "keelson/server";

const SELF = fileURLToPath(import.meta.url);
const RUNS = 100_000;
const EVENTS = 20_000;
const STREAMS = 500;
const SECONDS = 10;

const empty = workflow({ name: "empty", run: () => null });
const long = workflow({
  name: "long",
  run: async (ctx) => {
    for (let at = 1; at < EVENTS / 2; at++)
      await ctx.step("read", () => ({ at, note: "x".repeat(80) }), { effect: "read" });
  },
});
/** One step a second, which is two events. Each result says when it was due, so that lag includes a slow engine. */
const ticker = (begun) =>
  workflow({
    name: "ticker",
    run: async (ctx, offsetMs) => {
      const firstMs = offsetMs + (await ctx.step("begin", () => begun, { effect: "read" }));
      for (let second = 0; second < SECONDS; second++) {
        const dueMs = firstMs + second * 1000;
        await ctx.step("tick", () => sleep(Math.max(0, dueMs - Date.now()), { dueMs }), { effect: "read" });
      }
    },
  });

async function fill(store) {
  const engine = await open({ store });
  for (let made = 0; made < RUNS; made += 1000) {
    const labels = (at) => ({ team: `team-${at % 20}` });
    await Promise.all(
      Array.from({ length: 1000 }, async (_, at) => (await engine.start(empty, at, { labels: labels(at) })).result()),
    );
  }
  await (await engine.start(long, null, { id: "long" })).result();
  await engine.close();
}

/** Starts one process for each role, and gives a client of the first. */
async function withProcesses(store, roles, work) {
  const children = [];
  try {
    const urls = [];
    for (const role of roles) {
      const child = fork(SELF, [store, role]);
      children.push(child);
      const [url] = await Promise.race([once(child, "message"), once(child, "exit")]);
      if (typeof url !== "string") throw new Error(`The ${role} process did not start.`);
      urls.push(url);
    }
    return await work(new Client({ url: urls[0] }), children);
  } finally {
    for (const child of children) child.kill("SIGKILL");
  }
}

async function medianMs(rounds, work) {
  const times = [];
  for (let round = 0; round < rounds; round++) {
    const startedAt = performance.now();
    await work();
    times.push(performance.now() - startedAt);
  }
  return times.sort((a, b) => a - b)[rounds >> 1];
}

async function measureReads(client) {
  const page = (filter, length) =>
    medianMs(9, async () => {
      if ((await client.list(filter)).runs.length !== length) throw new Error("The page has the wrong length.");
    });
  const openLong = async () => {
    const [, lines] = await Promise.all([client.run("long"), client.log("long")]);
    if (foldAgentLog(lines.map(decodeAgentEnvelope)).next_seq !== EVENTS) throw new Error("The log is not whole.");
  };
  return [
    under("First page of 100,000 runs (median of 9)", await page({ parentId: null }, 50), 50),
    under("The same, by label", await page({ labels: { team: "team-7" } }, 50), 50),
    under(
      "The same, those that need a person",
      await page({ parentId: null, status: ["suspended", "blocked"] }, 0),
      50,
    ),
    under("Fetch, decode and fold a run of 20,000 events (median of 5)", await medianMs(5, openLong), 1000),
  ];
}

/** Tells the processes when the ticks begin, and resolves to the processor time that the first has used so far. */
async function tell(children, firstMs) {
  for (const child of children) child.send(firstMs);
  const [{ user, system }] = await once(children[0], "message");
  return (user + system) / 1000;
}

/** The longest that any event took from when it was due to its reader. The ticks begin once every stream is open. */
async function measureStreams(client, children) {
  const runs = await Promise.all(
    Array.from({ length: STREAMS }, (_, at) => client.start("ticker", (at * 1000) / STREAMS)),
  );
  const streams = runs.map(({ id }) => client.events(id, { from: 1 }));
  await Promise.all(
    streams.map(async (stream) => {
      while ((await stream.next()).value.type !== "event");
    }),
  );
  const lags = [];
  const reading = streams.map(async (stream) => {
    let next = 2;
    for await (const { type, position, text } of stream) {
      if (type !== "event") continue;
      if (position !== next++) throw new Error("A stream had a gap or a repeat.");
      const dueMs = JSON.parse(text).event.payload?.output?.dueMs;
      if (dueMs) lags.push(Date.now() - dueMs);
    }
  });
  const firstMs = Date.now() + 500;
  const [beforeMs] = await Promise.all([tell(children, firstMs), ...reading]);
  if (lags.length !== STREAMS * SECONDS) throw new Error("Events are missing.");
  return { lagMs: Math.max(...lags), cpuMs: (await tell(children, firstMs)) - beforeMs };
}

function under(name, value, most) {
  return { name, value, unit: "ms", target: `< ${most}`, met: value < most };
}

export default async function server({ dir }) {
  const full = join(dir, "full.db");
  await fill(full);
  const reads = await withProcesses(full, ["both"], measureReads);
  const together = await withProcesses(join(dir, "together.db"), ["both"], measureStreams);
  const apart = await withProcesses(join(dir, "apart.db"), ["server", "worker"], measureStreams);
  return [
    ...reads,
    under("500 streams, 1,000 events/s for 10 s: longest lag", together.lagMs, 1000),
    { name: "Processor time of that server, the runs included", value: together.cpuMs, unit: "ms" },
    under("The same, with the runs in another process", apart.lagMs, 1000),
    { name: "Processor time of that server", value: apart.cpuMs, unit: "ms" },
  ];
}

if (process.argv[1] === SELF) {
  const [store, role] = process.argv.slice(2);
  const begun = once(process, "message").then(([firstMs]) => firstMs);
  const engine = await open({ store, definitions: [ticker(begun)], recover: role !== "server" });
  process.on("message", () => process.send(process.cpuUsage()));
  process.on("disconnect", () => process.exit());
  process.send(role === "worker" ? "" : (await serve(engine, { port: 0 })).url);
}
