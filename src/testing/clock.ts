import type { Clock, TimerPurpose } from "../kernel/clock.ts";
import { type Duration, toMs } from "../kernel/duration.ts";

export interface TestClockOptions {
  /** Default: the start of 2030, UTC. */
  start?: Date;
  /** Jumps to the next sleep, back-off or deadline by itself, whenever no call is in flight. */
  skip?: boolean;
}

interface Timer {
  atMs: number;
  purpose: TimerPurpose;
  fire(): void;
  cancel(): void;
}

const QUIET_TURNS = 3;

/** A clock that stands still until it is moved. Pass it to `open`. */
export class TestClock implements Clock {
  readonly #timers = new Set<Timer>();
  readonly #work = new Set<Promise<unknown>>();
  readonly #skips: boolean;
  #nowMs: number;
  /** Rises whenever an engine does anything, since all its work reads the clock. */
  #uses = 0;
  #skipping: NodeJS.Timeout | undefined;

  constructor({ start = new Date("2030-01-01T00:00:00Z"), skip = false }: TestClockOptions = {}) {
    this.#nowMs = start.getTime();
    this.#skips = skip;
  }

  now(): number {
    this.#uses++;
    return this.#nowMs;
  }

  setTimer(delayMs: number, fire: () => void, purpose: TimerPurpose): () => void {
    const atMs = this.#nowMs + Math.max(delayMs, 0);
    // Nothing is skipped under a call in flight. So that a call that hangs still ends, timers also run in real time.
    const isReal = this.#skips && purpose !== "upkeep" && delayMs < 2 ** 31;
    const real = isReal ? setTimeout(() => this.#moveTo(atMs), delayMs) : undefined;
    const cancel = (): void => {
      clearTimeout(real);
      if (this.#timers.delete(timer)) this.#planSkip();
    };
    const timer: Timer = { atMs, purpose, fire, cancel };
    this.#timers.add(timer);
    this.#uses++;
    this.#planSkip();
    return cancel;
  }

  /** Moves time on, stopping at each timer on the way for the engines to do what it starts. */
  async advance(duration: Duration): Promise<void> {
    const targetMs = this.#nowMs + toMs(duration);
    for (;;) {
      await this.settle();
      // Leases need renewing on the way only under a call in flight. Otherwise a month would take a million stops.
      const nextMs = this.#earliest(this.#isCallInFlight() ? undefined : "wake");
      if (nextMs > targetMs) break;
      this.#moveTo(nextMs);
    }
    this.#moveTo(targetMs);
    await this.settle();
  }

  /** Resolves once the engines have nothing to do but wait. It does not wait for a tool's own I/O. */
  async settle(): Promise<void> {
    for (let quiet = 0; quiet < QUIET_TURNS; ) {
      const uses = this.#uses;
      await (this.#work.size > 0 ? Promise.allSettled(this.#work) : new Promise(setImmediate));
      quiet = this.#uses === uses && this.#work.size === 0 ? quiet + 1 : 0;
    }
  }

  /** Holds time still until the work is done. */
  hold<Result>(work: Promise<Result>): Promise<Result> {
    const done = (): void => {
      this.#uses++;
      this.#work.delete(work);
    };
    this.#work.add(work);
    work.then(done, done);
    return work;
  }

  #planSkip(): void {
    if (!this.#skips || this.#skipping) return;
    this.#skipping = setTimeout(async () => {
      await this.settle();
      this.#skipping = undefined;
      const nextMs = this.#earliest("wake");
      if (nextMs < Infinity && !this.#isCallInFlight()) this.#moveTo(nextMs);
    });
  }

  #isCallInFlight(): boolean {
    return this.#earliest("deadline") < Infinity;
  }

  #earliest(purpose: TimerPurpose | undefined): number {
    let atMs = Infinity;
    for (const timer of this.#timers)
      if ((purpose ?? timer.purpose) === timer.purpose) atMs = Math.min(atMs, timer.atMs);
    return atMs;
  }

  #moveTo(atMs: number): void {
    this.#nowMs = Math.max(this.#nowMs, atMs);
    const due = [...this.#timers].filter((timer) => timer.atMs <= this.#nowMs).sort((a, b) => a.atMs - b.atMs);
    for (const timer of due) {
      if (!this.#timers.has(timer)) continue;
      timer.cancel();
      timer.fire();
    }
  }
}

/**
 * @example
 * const clock = testClock({ skip: true }); // a 30-day sleep takes no time
 * const engine = await open({ store: await memoryStore(clock), clock });
 */
export function testClock(options?: TestClockOptions): TestClock {
  return new TestClock(options);
}
