import { InDoubt, NotApplied, tool } from "keelson";

/** A request lands within this time or never, which is inside the window that a probe allows for. */
const LATEST_LANDING_MS = 20_000;
const FATES = ["works", "works", "works", "works", "refused", "fails", "answer lost", "request lost", "silent"];

/** The world that tools act on. It counts what really happened. */
export class Outside {
  /** By cross-run key, else by call id. */
  applied = new Map();
  keysOfCalls = new Map();
  #landed = new Set();
  #sent = 0;

  constructor(simulation) {
    this.simulation = simulation;
  }

  toolsFor(process) {
    const execute = (effect) => (_input, call) => this.#send(process, effect, call);
    const reconcile = (_input, call) =>
      this.#landed.has(call.id) ? { fate: "completed", output: "found" } : { fate: "neverDispatched" };
    const declare = (name, effect, more) => [
      name,
      tool({ name, effect, timeout: "20s", execute: execute(effect), ...more }),
    ];
    return Object.fromEntries([
      declare("read", "read"),
      declare("idempotent", "idempotent"),
      declare("write", "write"),
      declare("probed", "write", { reconcile }),
      declare("keyed", "write", { idempotencyKey: "key" }),
    ]);
  }

  #send(process, effect, { id, idempotencyKey }) {
    const { simulation } = this;
    const fate = simulation.isCalm ? "works" : simulation.dice.pick(FATES);
    const number = ++this.#sent;
    if (effect === "idempotent") this.keysOfCalls.set(id, (this.keysOfCalls.get(id) ?? new Set()).add(idempotencyKey));
    return new Promise((resolve, reject) => {
      const land = () => {
        if (effect === "write" && fate !== "refused" && fate !== "request lost") {
          this.#landed.add(id);
          this.applied.set(idempotencyKey, (this.applied.get(idempotencyKey) ?? 0) + 1);
        }
        const error =
          fate === "refused" ? new NotApplied(fate) : fate === "fails" ? new Error(fate) : new InDoubt(fate);
        if (fate !== "silent")
          simulation.later({ process, move: () => (fate === "works" ? resolve(number) : reject(error)) });
      };
      simulation.later({ move: land, byMs: simulation.nowMs + LATEST_LANDING_MS });
    });
  }
}
