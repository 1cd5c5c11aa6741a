const TURNS_BEFORE_YIELDING = 500;
/** Its `then` queues a microtask for much less than queueMicrotask does. */
const SETTLED = Promise.resolve();

/** Gives a runtime its turns, each after the code's microtasks have drained, and queues the outcomes between them. */
export class Turns {
  private readonly turn: () => boolean;
  private queue: (() => void)[] = [];
  private next = 0;
  private isRequested = false;
  private taken = 0;

  constructor(turn: () => boolean) {
    this.turn = turn;
  }

  request(): void {
    if (this.isRequested) return;
    this.isRequested = true;
    // Reads that need no I/O would otherwise keep commits, leases and other runs waiting.
    if (++this.taken % TURNS_BEFORE_YIELDING === 0) setImmediate(this.take);
    else void SETTLED.then(this.takeAfterMicrotasks);
  }

  enqueue(delivery: () => void): void {
    this.queue.push(delivery);
    this.request();
  }

  get hasNext(): boolean {
    return this.next < this.queue.length;
  }

  runNext(): boolean {
    const delivery = this.queue[this.next];
    if (delivery === undefined) return false;
    if (++this.next === this.queue.length) {
      this.queue = [];
      this.next = 0;
    }
    delivery();
    return true;
  }

  /** Acts after a whole turn of the event loop, unless a turn has been asked for by then. */
  ifStillIdle(act: () => void): void {
    const taken = this.taken;
    setImmediate(() => {
      if (this.taken === taken) act();
    });
  }

  // A tick that is queued from a microtask runs only when no microtask is left.
  private readonly takeAfterMicrotasks = (): void => process.nextTick(this.take);

  private readonly take = (): void => {
    this.isRequested = false;
    if (this.turn()) this.request();
  };
}
