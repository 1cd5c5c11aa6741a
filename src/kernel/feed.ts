import type { Append } from "../store/changes.ts";
import type { RunRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import { type Deferred, deferred } from "./deferred.ts";

/** Every interest hears that the run parked or ended. `log` adds its commits, `tree` runs below it coming to rest. */
export type Interest = "rest" | "log" | "tree" | "all";

/** What changed, which saves reading it: a commit of this process, or the row as a poll found it. */
export interface News {
  append?: Append;
  row?: RunRow;
  /** The run has ended here, and this is stored as its result. It replaces any earlier news. */
  result?: string;
}

const REST_MS_PER_RUN = 0.2;

/** One reader's wait for changes to one run. */
export class Subscription {
  interest: Interest;
  private readonly unlist: (subscription: Subscription) => void;
  private readonly signal: AbortSignal | undefined;
  private changed = false;
  private pending: News | undefined;
  private failure: { error: unknown } | undefined;
  private waiting: Deferred | undefined;

  constructor(interest: Interest, signal: AbortSignal | undefined, unlist: (subscription: Subscription) => void) {
    this.interest = interest;
    this.signal = signal;
    this.unlist = unlist;
    signal?.addEventListener("abort", this.wake);
  }

  /**
   * Resolves once something may have changed since it last resolved, with the news if there was just one change.
   * Rejects if this process cannot go on.
   */
  async next(): Promise<News | undefined> {
    this.waiting = deferred();
    if (!this.changed && !this.failure) await this.waiting.promise;
    if (this.failure) throw this.failure.error;
    const news = this.pending;
    this.changed = false;
    this.pending = undefined;
    return news;
  }

  /** Counts as a change, for this subscription alone. */
  readonly wake = (): void => this.notify();

  notify(news?: News): void {
    this.pending = this.changed && !news?.result ? undefined : news;
    this.changed = true;
    this.waiting?.resolve();
  }

  fail(error: unknown): void {
    this.failure = { error };
    this.notify();
  }

  close(): void {
    this.notify();
    this.signal?.removeEventListener("abort", this.wake);
    this.unlist(this);
  }
}

/** Tells readers when to look at a run again, whichever process changed it. */
export class Feed {
  private readonly store: Store;
  private readonly onFirst: () => void;
  private readonly subscribers = new Map<string, Set<Subscription>>();
  private readonly seen = new Map<string, string>();

  constructor(store: Store, onFirst: () => void) {
    this.store = store;
    this.onFirst = onFirst;
  }

  /** Subscribe first and read afterwards, so that no change falls between the two. An abort counts as a change. */
  subscribe(runId: string, interest: Interest, signal?: AbortSignal): Subscription {
    const group = this.subscribers.get(runId) ?? new Set();
    const subscription = new Subscription(interest, signal, (closed) => {
      if (!group.delete(closed) || group.size > 0) return;
      this.subscribers.delete(runId);
      this.seen.delete(runId);
    });
    this.subscribers.set(runId, group.add(subscription));
    this.onFirst();
    return subscription;
  }

  /** `what` is the narrowest interest that the change concerns. */
  publish(runId: string, what: Exclude<Interest, "all">, news?: News): void {
    const group = this.subscribers.get(runId);
    if (group === undefined) return;
    for (const subscriber of group) {
      const { interest } = subscriber;
      if (what === "rest" || interest === what || interest === "all") subscriber.notify(news);
    }
  }

  fail(error: unknown, runIds: Iterable<string> = this.subscribers.keys()): void {
    for (const id of runIds) for (const subscriber of this.subscribers.get(id) ?? []) subscriber.fail(error);
  }

  /** Looks for what other processes have done, with one query however many are listening. */
  async poll(isHeldHere: (runId: string) => boolean): Promise<void> {
    const ids = [...this.subscribers.keys()].filter((id) => !isHeldHere(id));
    if (ids.length === 0) return;
    const runs = await this.store.runs({ ids, limit: ids.length });
    for (const run of runs) {
      const mark = markOf(run);
      const isNew = this.seen.get(run.id) !== mark;
      if (this.subscribers.has(run.id)) this.seen.set(run.id, mark);
      this.publish(run.id, isNew ? "rest" : "tree", { row: run });
    }
  }

  /** How long to leave after a poll, so that many listeners cannot take more than a small share of the processor. */
  get restMs(): number {
    return this.subscribers.size * REST_MS_PER_RUN;
  }
}

function markOf({ status, length, epoch, updatedAtMs }: RunRow): string {
  return `${status} ${length} ${epoch} ${updatedAtMs}`;
}
