import { setTimeout as sleep } from "node:timers/promises";
import { type Clock, systemClock } from "../../../kernel/clock.ts";

const SPEED_UP = 500;

/** Lets two weeks of sample runs be made in a moment. Once it is back in the present, calls take their real time. */
export class SampleClock implements Clock {
  readonly setTimer = systemClock.setTimer;
  #behindMs = 0;

  now(): number {
    return Date.now() - this.#behindMs;
  }

  setBehind(ms: number): void {
    this.#behindMs = ms;
  }

  /** Stands for a call that takes this long. */
  async take<Result>(ms: number, result: Result): Promise<Result> {
    const untilMs = this.now() + ms;
    await sleep(this.#behindMs > 0 ? ms / SPEED_UP : ms);
    this.#behindMs = Math.max(0, Math.min(this.#behindMs, Date.now() - untilMs));
    return result;
  }
}
