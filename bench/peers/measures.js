// Each measure takes (session, engine, sizes) and gives one number.
import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";

export const FULL = { rounds: 3, steps: 1000, runs: 200, recorded: 5000, turns: 200, longRun: 100_000 };
export const QUICK = { rounds: 1, steps: 100, runs: 20, recorded: 100, turns: 20, longRun: 2000 };
export const TURN_BYTES = 2048;

export function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

async function medianOf(rounds, measure) {
  const values = [];
  while (values.length < rounds) values.push(await measure());
  return median(values);
}

async function runTime(session, engine, rounds, plan) {
  return median((await session.use(engine, (perform) => perform({ task: "time", rounds, plan }))).times);
}

async function stepRate(session, engine, rounds, plan) {
  return (plan.runs * plan.steps * 1000) / (await runTime(session, engine, rounds, plan));
}

export function sequential(session, engine, { rounds, steps }) {
  return stepRate(session, engine, rounds, { runs: 1, steps });
}

export function concurrent(session, engine, { rounds, runs }) {
  return stepRate(session, engine, rounds, { runs, steps: 10 });
}

/** SIGKILL inside a step, after its effect; then a new process, up to the next step. A lease is waited out first. */
function crashAndRecover(session, engine, recorded) {
  return session.use(engine, async (perform, place) => {
    const plan = { steps: recorded + 2, fatalStep: recorded };
    await perform({ task: "crash", plan });
    await delay(engine.leaseMs ?? 0);
    const recovery = await perform({ task: "recover", plan });
    return { ...recovery, effects: statSync(join(place.address.dir, "effects")).size };
  });
}

export function restart(session, engine, { rounds, recorded }) {
  const steps = Math.min(recorded, engine.mostSteps ?? recorded);
  return medianOf(rounds, async () => (await crashAndRecover(session, engine, steps)).ms);
}

export async function effects(session, engine) {
  return (await crashAndRecover(session, engine, 1)).effects;
}

export function storedBytes(session, engine, { turns, recordPrompts = false }) {
  return session.use(engine, async (perform, place) => {
    await perform({ task: "run", plan: { steps: 1 } });
    const before = await place.bytes();
    await perform({ task: "run", plan: { steps: turns, chat: true, recordPrompts } });
    return (await place.bytes()) - before;
  });
}

/** 2 is linear and 4 is quadratic. */
export async function promptGrowth(session, engine, { turns }) {
  const bytes = (count) => storedBytes(session, engine, { turns: count, recordPrompts: true });
  return (await bytes(turns)) / (await bytes(turns / 2));
}

/** The store exists and any server is up. Each round has a store of its own, because it leaves a run unfinished. */
export function firstStep(session, engine, { rounds }) {
  return medianOf(rounds, () =>
    session.use(engine, async (perform) => {
      await perform({ task: "run", plan: { steps: 1 } });
      return (await perform({ task: "firstStep", plan: { steps: 1 } })).ms;
    }),
  );
}

export async function longRunRatio(session, engine, { longRun }) {
  const time = (steps) => runTime(session, engine, 1, { runs: 1, steps });
  return (await time(longRun)) / (await time(longRun / 10));
}

/** Gives `{ ms, megabytes }`. */
export function longReplay(session, engine, { longRun }) {
  return crashAndRecover(session, engine, longRun);
}

export function durability(session, engine) {
  return session.use(engine, async (perform, place) => {
    const report = await perform({ task: "run", plan: { steps: 1 } });
    return [report.durability, place.durability].filter(Boolean).join(", ");
  });
}
