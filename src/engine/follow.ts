import { readLog } from "../kernel/chain.ts";
import { type Deferred, deferred } from "../kernel/deferred.ts";
import type { Interest } from "../kernel/feed.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { hasEnded, type RunRow } from "../store/rows.ts";
import { findRun, IMPORTED, isOrphan } from "./find-run.ts";
import { type RunState, readState } from "./state.ts";

/** A stretch of the log as it is stored, or the state that all entries so far lead to. */
export type Update = { position: number; texts: string[] } | { state: RunState };

/** The log as it is now, a page at a time. Nothing is decoded. */
export async function* readPages(kernel: Kernel, runId: string, from: number): AsyncGenerator<string[]> {
  yield* readLog(kernel.store, await findRun(kernel, runId), from);
}

/**
 * New entries, and the state whenever the status or the requests change, until the run ends or the signal aborts.
 * Without `from` it gives states alone. It reads only what is new and only when asked, so a slow reader costs nothing.
 */
export async function* followRun(
  kernel: Kernel,
  runId: string,
  { from, signal }: { from?: number; signal: AbortSignal },
): AsyncGenerator<Update> {
  const alarm = new Alarm(kernel, runId, signal);
  let position = from ?? Number.POSITIVE_INFINITY;
  let [rowMark, stateMark, hasChildren] = ["", "", false];
  try {
    while (!signal.aborted) {
      const run = await findRun(kernel, runId);
      for await (const texts of readLog(kernel.store, run, position)) {
        yield { position, texts };
        position += texts.length;
      }
      const mark = markOfRow(kernel, run);
      if (mark !== rowMark && !hasChildren) {
        hasChildren = (await kernel.store.runs({ parentId: runId, limit: 1 })).length > 0;
        if (hasChildren) alarm.listenTo("tree");
      }
      if (mark !== rowMark || hasChildren) {
        const state = await readState(kernel, run);
        if (markOfState(state) !== stateMark) yield { state };
        [rowMark, stateMark] = [mark, markOfState(state)];
      }
      if (hasEnded(run.status) || run.route === IMPORTED) return;
      await alarm.next();
    }
  } finally {
    alarm.close();
  }
}

function markOfRow(kernel: Kernel, run: RunRow): string {
  return JSON.stringify([run.status, run.epoch, run.requestIds, run.owner !== kernel.owner && isOrphan(run)]);
}

function markOfState({ status, reason, requests }: RunState): string {
  return JSON.stringify([status, reason, requests.map(({ id }) => id)]);
}

/** Rings for any of several subscriptions, and once a lease period, since an owner that dies announces nothing. */
class Alarm {
  readonly #kernel: Kernel;
  readonly #runId: string;
  readonly #signal: AbortSignal;
  readonly #closers: (() => void)[] = [];
  #rung: Deferred = deferred();
  #failure: { error: unknown } | undefined;
  #isClosed = false;

  constructor(kernel: Kernel, runId: string, signal: AbortSignal) {
    this.#kernel = kernel;
    this.#runId = runId;
    this.#signal = signal;
    const timer = setInterval(() => this.#rung.resolve(), kernel.leaseMs).unref();
    this.#closers.push(() => clearInterval(timer));
    this.listenTo("log");
  }

  listenTo(interest: Interest): void {
    const changes = this.#kernel.feed.subscribe(this.#runId, interest, this.#signal);
    this.#closers.push(changes.close);
    const relay = async (): Promise<void> => {
      while (!this.#isClosed) {
        await changes.next();
        this.#rung.resolve();
      }
    };
    relay().catch((error) => {
      this.#failure = { error };
      this.#rung.resolve();
    });
  }

  async next(): Promise<void> {
    await this.#rung.promise;
    this.#rung = deferred();
    if (this.#failure) throw this.#failure.error;
  }

  close(): void {
    this.#isClosed = true;
    for (const close of this.#closers) close();
  }
}
