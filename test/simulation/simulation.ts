import { memoryStore } from "keelson/testing";
import { delegate } from "../../src/store/rewriting.ts";
import { diceFor } from "./dice.ts";
import { findViolations } from "./invariants.ts";
import { Outside } from "./outside.ts";
import { People } from "./people.ts";
import { Process } from "./process.ts";

const STORMY_MOVES = [40, 100, 250];
const CALM_ROUNDS = 80;
const POLL_MS = 20;
const MOST_SKEW_MS = 4000;
const turn = () => new Promise(setImmediate);

/** Runs random programs on real engines through a storm of faults, lets it calm, and returns what is wrong. */
export async function simulate(seed, { tamper = (store) => store } = {}) {
  const simulation = new Simulation(seed);
  const store = await memoryStore({ now: () => simulation.nowMs });
  try {
    return await simulation.run(tamper(delegate(store)));
  } finally {
    simulation.end();
    await turn();
    await store.close();
  }
}

class Simulation {
  nowMs = 1_900_000_000_000;
  isCalm = false;
  processes = [];
  /** Whatever is under way. Any of it may happen next, unless its process is stalled. */
  #moves = [];
  #timers = new Set();
  #failures = [];

  constructor(seed) {
    this.dice = diceFor(seed);
    const rate = (most) => this.dice.pick([0, most / 4, most]);
    this.faults = { crash: rate(0.04), stall: rate(0.04), jump: rate(0.04), store: rate(0.3) };
    this.outside = new Outside(this);
    this.people = new People(this);
  }

  async run(store) {
    const commit = (changes) => store.commit(changes).finally(() => this.#notify());
    // Owners have random names, so only an order of our own keeps a seed repeatable.
    const names = [];
    const rank = ({ owner }) => names.indexOf(owner);
    const noting = (changes) =>
      names.push(...changes.flatMap(({ lease }) => lease?.owner ?? [])) + 1 && commit(changes);
    this.store = {
      ...store,
      commit: noting,
      owners: async () => (await store.owners()).sort((a, b) => rank(a) - rank(b)),
    };
    this.processes = Array.from({ length: 1 + this.dice.below(3) }, () => new Process(this));
    for (let left = this.dice.pick(STORMY_MOVES); left > 0; left--) {
      this.#storm();
      await turn();
    }
    await this.#calmDown();
    this.end();
    return [...this.#failures, ...(await findViolations({ ...this, store }))];
  }

  later(move) {
    this.#moves.push(move);
  }

  timer(timer) {
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  fail(message) {
    this.#failures.push(message);
  }

  end() {
    for (const { mortal } of this.processes) mortal.kill();
  }

  #storm() {
    const { dice, faults } = this;
    const index = dice.below(this.processes.length);
    const process = this.processes[index];
    if (process.mortal.isDead || dice.chance(faults.crash)) this.#restart(index);
    else if (dice.chance(faults.stall)) process.isStalled = !process.isStalled;
    else if (dice.chance(faults.jump)) {
      process.skewMs = dice.below(2 * MOST_SKEW_MS) - MOST_SKEW_MS;
      this.#advance(dice.below(100_000));
    } else if (dice.chance(this.people.starts.size > 0 ? 0.06 : 0.3)) this.people.act();
    else if (!this.#makeMove() && dice.chance(0.25)) this.#advance(dice.below(8000));
  }

  async #calmDown() {
    this.isCalm = true;
    for (const process of this.processes) process.isStalled = false;
    for (let round = 0; round < CALM_ROUNDS; round++) {
      this.processes.forEach(({ mortal }, index) => void (mortal.isDead && this.#restart(index)));
      for (let quiet = 0; quiet < 4; await turn()) quiet = this.#makeMove() ? 0 : quiet + 1;
      const runs = await this.store.runs({ limit: 1000 });
      const missing = this.people.programs.findIndex((_, index) => !runs.some(({ id }) => id === `run ${index}`));
      if (missing < 0 && runs.every(({ status }) => /completed|failed|cancelled|abandoned|blocked/.test(status)))
        return;
      if (missing >= 0 && !this.people.starts.has(`run ${missing}`)) this.people.start(missing);
      if (round % 2 === 0) this.people.answerAll();
      else this.#advance(31_000);
    }
  }

  #restart(index) {
    this.processes[index].mortal.kill();
    this.processes[index].isStalled = false;
    this.processes[index] = new Process(this);
  }

  #makeMove() {
    for (const timer of this.#timers) {
      if (timer.atMs > this.nowMs || timer.isDue) continue;
      timer.isDue = true;
      this.later({ process: timer.process, move: () => this.#timers.delete(timer) && timer.fire() });
    }
    const ready = this.#moves.filter(({ process }) => !process?.isStalled);
    // A few at a time, so that outcomes also meet in one turn of the event loop.
    for (let left = 1 + this.dice.below(3), all = ready.length; left > 0 && all > 0; left--, all--) {
      this.#make(ready.splice(this.dice.below(all), 1)[0]);
      if (left === 1 || all === 1) return true;
    }
    return false;
  }

  #make(chosen) {
    this.#moves.splice(this.#moves.indexOf(chosen), 1);
    chosen.move();
  }

  #advance(ms) {
    for (const due of this.#moves.filter(({ byMs }) => byMs <= this.nowMs + ms)) this.#make(due);
    this.nowMs += ms;
  }

  #notify() {
    for (const process of this.processes) {
      if (process.isNotified) continue;
      process.isNotified = true;
      const fire = () => {
        process.isNotified = false;
        for (const listener of process.listeners) listener();
      };
      this.timer({ process, fire, atMs: this.nowMs + (this.dice.chance(0.3) ? 0 : POLL_MS) });
    }
  }
}
