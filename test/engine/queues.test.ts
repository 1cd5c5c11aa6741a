import { workflow } from "keelson";
import { expect, test } from "vitest";
import { gate, world } from "../support/engine.ts";

/** Two workers share the queue, and each job runs until the test lets it go. */
async function workers(limits) {
  const { open, kill, clock } = await world();
  const running = new Map();
  const started = [];
  const work = (name) => {
    started.push([name, clock.now()]);
    running.set(name, gate());
    return running.get(name).opened;
  };
  const job = workflow({
    name: "job",
    run: (ctx, name) => ctx.step("work", () => work(name), { effect: "read", timeout: "1d" }),
  });
  const options = { definitions: [job], queues: { jobs: limits } };
  const engines = [await open(options), await open(options)];
  const client = await open({ recover: false });
  return {
    ...{ clock, started },
    async enqueue(...names) {
      for (const name of names) await client.start(job, name, { queue: "jobs", queueKey: name[0] });
      await clock.advance("1s");
    },
    async finish(name) {
      running.get(name).open();
      running.delete(name);
      await clock.advance("1s");
    },
    async restart(newLimits = limits) {
      running.clear();
      await Promise.all(engines.splice(0).map(kill));
      engines.push(await open({ ...options, queues: { jobs: newLimits } }));
      await clock.advance("1s");
    },
    running: () => [...running.keys()].sort(),
  };
}

test("a queue's concurrency holds across workers and a restart, first come first served", async () => {
  const { enqueue, finish, running, restart } = await workers({ concurrency: 2 });
  await enqueue("a", "b", "c", "d");
  expect(running()).toEqual(["a", "b"]);
  await finish("a");
  expect(running()).toEqual(["b", "c"]);
  await restart();
  expect(running()).toEqual(["b", "c"]);
  await restart({ concurrency: 1 });
  expect(running()).toEqual(["b"]);
});

test("a busy key holds up only its own runs", async () => {
  const { enqueue, finish, running } = await workers({ concurrency: 3, perKey: 1 });
  await enqueue("a1", "a2", "a3", "a4", "b1", "b2", "c1", "d1");
  expect(running()).toEqual(["a1", "b1", "c1"]);
  await finish("b1");
  expect(running()).toEqual(["a1", "b2", "c1"]);
  await finish("c1");
  expect(running()).toEqual(["a1", "b2", "d1"]);
});

test("a rate limit holds in every window, across workers", async () => {
  const { enqueue, clock, started } = await workers({ rate: { limit: 2, per: "1m" } });
  await enqueue("a", "b", "c", "d", "e");
  await clock.advance("3m");
  const times = started.map(([, atMs]) => atMs);
  expect(times).toHaveLength(5);
  for (let at = 2; at < 5; at++) expect(times[at] - times[at - 2]).toBeGreaterThanOrEqual(60_000);
  expect(times[4] - times[0]).toBeLessThan(125_000);
});

test("a parked run gives up its place", async () => {
  const { open } = await world();
  const ask = workflow({ name: "ask", run: (ctx) => ctx.suspend({ reason: "Well?" }) });
  const engine = await open({ queues: { one: { concurrency: 1 } } });
  const runs = await Promise.all([1, 2, 3].map((n) => engine.start(ask, n, { queue: "one" })));
  for (const run of runs) expect((await run.wait()).status).toBe("suspended");
});

test("a backlog behind a rate limit holds up neither a run that wakes nor a cancel", async () => {
  const { open, clock } = await world();
  const nap = workflow({ name: "nap", run: (ctx) => ctx.sleep("1m") });
  const engine = await open({ queues: { slow: { concurrency: 2, rate: { limit: 1, per: "1h" } } } });
  const runs = [];
  for (let n = 0; n < 6; n++) runs.push(await engine.start(nap, n, { queue: "slow" }));
  await runs[5].cancel();
  await clock.advance("2m");
  const states = await Promise.all(runs.map((run) => run.state()));
  expect(states.map(({ status }) => status)).toEqual(["completed", ...Array(4).fill("queued"), "cancelled"]);
});
