import type { Engine } from "../engine/engine.ts";
import type { Run } from "../engine/handle.ts";
import type { RunRequest, RunState } from "../engine/state.ts";
import { deferred, never } from "../kernel/deferred.ts";
import type { Definition } from "../kernel/definition.ts";
import type { Dispatch, Interceptor } from "../kernel/services.ts";
import { isKeelsonError } from "../log/errors.ts";
import type { ActionOutcome } from "../log/flow/events.ts";
import type { Change, Receipt } from "../store/changes.ts";
import { hasEnded } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import type { Resolution } from "../workflow/doubt.ts";
import { TestClock } from "./clock.ts";
import type { CrashTestOptions } from "./crash-test.ts";
import { memoryStore } from "./memory-store.ts";
import { around, Mortal } from "./mortal.ts";
import { seededRandom } from "./random.ts";

/** A write that went out, and what became of it. */
type Sent = Dispatch & { fate: { output: unknown } | { error: unknown } };

const RUN_ID = "crash-test";
const LEASE_MS = 15_000;

/** One run from start to end, with a crash at the nth point that it reaches. */
export class Trial<Input, Output> {
  /** Where it crashed. Undefined when the run had fewer points. */
  point: string | undefined;
  readonly writes: Sent[] = [];
  /** The writes that only a person could settle. */
  readonly doubts: string[] = [];
  readonly #definition: Definition<Input, Output>;
  readonly #options: CrashTestOptions<Input, Output>;
  readonly #crashAt: number;
  readonly #clock = new TestClock({ skip: true });
  readonly #random = seededRandom(RUN_ID);
  readonly #inFlight = new Set<Promise<unknown>>();
  #process = new Mortal();
  #points = 0;
  #commits = 0;
  #drawsOnDisk = 0;
  /** Only the store's clock is moved to end the dead owner's lease, so that a crash changes no time that code reads. */
  #storeAheadMs = 0;

  constructor(definition: Definition<Input, Output>, options: CrashTestOptions<Input, Output>, crashAt: number) {
    this.#definition = definition;
    this.#options = options;
    this.#crashAt = crashAt;
  }

  /** `inspect` sees the run at its end, before the store is thrown away. */
  async run(inspect: (state: RunState<Output>, engine: Engine) => Promise<void>): Promise<void> {
    const store = await (this.#options.store ?? memoryStore)({ now: () => this.#clock.now() + this.#storeAheadMs });
    try {
      await Promise.race([this.#live(store, inspect), this.#process.died]);
      if (!this.#process.isDead) return;
      // What had gone out still lands.
      await Promise.allSettled(this.#inFlight);
      this.#random.draws = this.#drawsOnDisk;
      this.#storeAheadMs = LEASE_MS;
      this.#process = new Mortal();
      await this.#live(store, inspect);
    } finally {
      this.#process.kill();
      await store.close();
    }
  }

  async #live(store: Store, inspect: (state: RunState<Output>, engine: Engine) => Promise<void>): Promise<void> {
    const { input, signals = [], start, open } = this.#options;
    const clock = this.#clock;
    const held = around(store, (work) => clock.hold(work()));
    const engine = await this.#process.open({
      ...open,
      definitions: [this.#definition, ...(open?.definitions ?? [])],
      store: { ...held, commit: (changes) => this.#commit(held, changes) },
      ...{ clock, random: this.#random, leaseMs: LEASE_MS, intercept: this.#intercept },
    });
    const run = await engine.start<unknown, Output>(this.#definition, input, { ...start, id: RUN_ID });
    for (const [index, { name, value }] of signals.entries()) {
      await run.signal(name, value, { key: String(index) }).catch(ignoring("run_ended"));
    }
    const state = await this.#seeThrough(run, engine);
    this.#points = Number.NaN;
    await inspect(state, engine);
  }

  /** Answers and waits until the run has ended, or nothing more can move it. */
  async #seeThrough(run: Run<Output>, engine: Engine): Promise<RunState<Output>> {
    for (;;) {
      const state = await run.wait({ until: "parked" });
      if (hasEnded(state.status) || state.status === "blocked") return state;
      const answering = this.#answerOne(run, engine, state.requests);
      // A process that dies in the middle of an answer must not hold the clock for ever.
      if (await this.#clock.hold(Promise.race([answering, this.#process.died.then(() => false)]))) continue;
      if (state.wakeAtMs === undefined) return answering.then(() => state);
      await this.#clock.advance(Math.max(state.wakeAtMs - this.#clock.now(), 0));
    }
  }

  async #answerOne(run: Run<Output>, engine: Engine, requests: RunRequest[]): Promise<boolean> {
    for (const request of requests) {
      const truth = request.kind === "doubt" ? await this.#truthOf(request, engine) : undefined;
      const value = truth ?? (await this.#options.answer?.(request));
      if (value === undefined) continue;
      await run.resume(request.id, value).catch(ignoring("already_decided"));
      if (truth) this.doubts.push(request.reason);
      return true;
    }
    return false;
  }

  /** What a person who looked would say of a write in doubt. */
  async #truthOf({ id, runId }: RunRequest, engine: Engine): Promise<Resolution> {
    const ofRun = this.writes.filter((write) => write.runId === runId);
    let intentAt: number | undefined;
    for await (const { event, position } of engine.run(runId).events()) {
      if ("runPath" in event && event.payload.type === "actionIntent") intentAt = position;
    }
    if (intentAt === undefined)
      return ofRun.find(({ position }) => id.endsWith(`-${position}`))?.fate ?? { retry: true };
    const fate = ofRun.find(({ length }) => length > intentAt)?.fate;
    if (fate === undefined || "error" in fate) return fate ?? { retry: true };
    const action = fate.output as ActionOutcome;
    return action.outcome === "succeeded" ? { output: action.result.output ?? null } : { error: action.error.message };
  }

  async #commit(store: Store, changes: Change[]): Promise<Receipt[]> {
    const name = `commit ${++this.#commits}`;
    if (this.#crashes(`before ${name}`)) return never();
    const { draws } = this.#random;
    const receipts = await store.commit(changes);
    this.#drawsOnDisk = draws;
    this.#crashes(`after ${name}`);
    return receipts;
  }

  readonly #intercept: Interceptor = async (dispatch, send) => {
    const name = `${dispatch.label.replace(/^The /, "the ")} (${dispatch.effect}, at position ${dispatch.position ?? dispatch.length - 1})`;
    if (this.#crashes(`before ${name}`)) return never();
    const landed = deferred();
    this.#inFlight.add(landed.promise);
    const note = (fate: Sent["fate"]): void => {
      if (dispatch.effect === "write") this.writes.push({ ...dispatch, fate });
      this.#inFlight.delete(landed.promise);
      landed.resolve();
      this.#crashes(`after ${name}`);
    };
    try {
      const output = await send();
      note({ output });
      return output;
    } catch (error) {
      note({ error });
      throw error;
    }
  };

  #crashes(point: string): boolean {
    if (++this.#points !== this.#crashAt) return false;
    this.point = point;
    this.#process.kill();
    return true;
  }
}

function ignoring(code: string): (error: unknown) => void {
  return (error) => {
    if (!isKeelsonError(error, code)) throw error;
  };
}
