import { KeelsonError } from "keelson";
import { around, Mortal } from "../../src/testing/mortal.ts";
import { interpreter } from "./program.ts";

/** One real engine, whose store, clock and tools all go through the simulation. */
export class Process {
  mortal = new Mortal();
  engine;
  isStalled = false;
  skewMs = 0;
  listeners = new Set();

  constructor(simulation) {
    this.simulation = simulation;
    this.definition = interpreter(simulation.outside.toolsFor(this));
    const { dice, store } = simulation;
    const opening = this.mortal.open({
      definitions: [this.definition],
      concurrency: dice.pick([1, 2, 100]),
      random: dice.bits,
      clock: {
        now: () => simulation.nowMs + this.skewMs,
        setTimer: (delayMs, fire) => simulation.timer({ process: this, atMs: simulation.nowMs + delayMs, fire }),
      },
      store: {
        ...around(store, (work) => this.#request(work)),
        watch: (listener) => this.listeners.add(listener) && (() => this.listeners.delete(listener)),
      },
      onError: (error) => error.code === "store_unavailable" || simulation.fail(`an engine reported ${error.stack}`),
    });
    opening.then(
      (engine) => {
        this.engine = engine;
      },
      () => this.mortal.kill(),
    );
  }

  /** A store call may be slow, fail, or fail and still take effect, even after its caller has heard or died. */
  #request(work) {
    const { simulation } = this;
    const { dice, isCalm, faults } = simulation;
    if (!this.isStalled && (isCalm || dice.chance(0.7))) return work();
    const fault = !isCalm && dice.chance(faults.store) && dice.pick(["lost", "ambiguous", "late"]);
    return new Promise((resolve, reject) => {
      const hear = (move) => simulation.later({ process: this, move });
      const fail = () =>
        hear(() => reject(new KeelsonError("store_unavailable", { message: `The call was ${fault}.` })));
      if (fault === "lost" || fault === "late") fail();
      if (fault === "lost") return;
      const arrive = () => {
        if (this.mortal.isDead && dice.chance(0.5)) return;
        const heard = (result) => (fault ? fail() : hear(() => resolve(result)));
        work().then(heard, (error) => simulation.fail(`the store threw ${error.stack}`));
      };
      simulation.later({ move: arrive });
    });
  }
}
