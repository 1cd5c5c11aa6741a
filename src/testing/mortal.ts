import type { Engine } from "../engine/engine.ts";
import { type OpenOptions, open } from "../engine/open.ts";
import type { Clock } from "../kernel/clock.ts";
import { deferred, never } from "../kernel/deferred.ts";
import type { Interceptor } from "../kernel/services.ts";
import { delegate } from "../store/rewriting.ts";
import type { Store } from "../store/store.ts";

export type MortalOptions = OpenOptions & { store: Store; clock: Clock };

/** Stands for a process: once it is killed, its engine stores nothing more, sends nothing more and hears nothing. */
export class Mortal {
  isDead = false;
  readonly #death = deferred();
  readonly died: Promise<void> = this.#death.promise;
  /** Undoes the timers and watches that are still set. */
  readonly #undo = new Set<() => void>();
  #engine: Engine | undefined;

  /** It stays pending if the process dies first. */
  async open(options: MortalOptions): Promise<Engine> {
    const { store, clock, intercept = (_dispatch, send) => Promise.resolve(send()) } = options;
    const guarded: Interceptor = (dispatch, send) => this.#whileAlive(() => intercept(dispatch, send));
    this.#engine = await open({ ...options, store: this.#store(store), clock: this.#clock(clock), intercept: guarded });
    return this.#engine;
  }

  kill(): void {
    if (this.isDead) return;
    this.isDead = true;
    for (const undo of this.#undo) undo();
    // Nothing of this reaches the store. It frees what the process itself would have lost, such as a browser.
    void this.#engine?.close({ graceMs: 0 });
    this.#death.resolve();
  }

  async #whileAlive<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.isDead) return never();
    return work().finally(() => (this.isDead ? never() : undefined));
  }

  #untilDeath(begin: (done: () => void) => () => void): () => void {
    if (this.isDead) return () => {};
    const undo = (): void => {
      this.#undo.delete(undo);
      stop();
    };
    const stop = begin(() => this.#undo.delete(undo));
    this.#undo.add(undo);
    return undo;
  }

  #clock(clock: Clock): Clock {
    return {
      now: () => clock.now(),
      setTimer: (delayMs, fire, purpose) =>
        this.#untilDeath((done) => {
          const ring = (): void => {
            done();
            fire();
          };
          return clock.setTimer(delayMs, ring, purpose);
        }),
    };
  }

  #store(store: Store): Store {
    return {
      ...around(store, (work) => this.#whileAlive(work)),
      watch: (listener) => this.#untilDeath(() => store.watch(listener)),
      deliver: undefined,
    };
  }
}

/** The same store, with every asynchronous call passed through a function. */
export function around(store: Store, wrap: <Result>(work: () => Promise<Result>) => Promise<Result>): Store {
  const { watch, ...methods } = delegate(store);
  const wrapped = Object.entries(methods).map(([name, method]) => [
    name,
    (...parameters: unknown[]) => wrap(() => Reflect.apply(method, undefined, parameters)),
  ]);
  return { ...Object.fromEntries(wrapped), watch };
}
