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

export interface Subscription {
  interest: Interest;
  /**
   * Resolves once something may have changed since it last resolved, with the news if there was just one change.
   * Rejects if this process cannot go on.
   */
  next(): Promise<News | undefined>;
  /** Counts as a change, for this subscription alone. */
  wake(): void;
  close(): void;
}

const REST_MS_PER_RUN = 0.2;

interface Subscriber {
  subscription: Subscription;
  notify(news?: News): void;
  fail(error: unknown): void;
}

/** Tells readers when to look at a run again, whichever process changed it. */
export class Feed {
  private readonly store: Store;
  private readonly onFirst: () => void;
  private readonly subscribers = new Map<string, Set<Subscriber>>();
  private readonly seen = new Map<string, string>();

  constructor(store: Store, onFirst: () => void) {
    this.store = store;
    this.onFirst = onFirst;
  }

  /** Subscribe first and read afterwards, so that no change falls between the two. An abort counts as a change. */
  subscribe(runId: string, interest: Interest, signal?: AbortSignal): Subscription {
    const group = this.subscribers.get(runId) ?? new Set();
    let changed = false;
    let pending: News | undefined;
    let failure: { error: unknown } | undefined;
    let waiting: Deferred | undefined;
    const wake = (): void => subscriber.notify();
    const subscriber: Subscriber = {
      notify: (news) => {
        pending = changed && !news?.result ? undefined : news;
        changed = true;
        waiting?.resolve();
      },
      fail: (error) => {
        failure = { error };
        subscriber.notify();
      },
      subscription: {
        interest,
        next: async () => {
          waiting = deferred();
          if (!changed && !failure) await waiting.promise;
          if (failure) throw failure.error;
          const news = pending;
          [changed, pending] = [false, undefined];
          return news;
        },
        wake,
        close: () => {
          wake();
          signal?.removeEventListener("abort", wake);
          if (!group.delete(subscriber) || group.size > 0) return;
          this.subscribers.delete(runId);
          this.seen.delete(runId);
        },
      },
    };
    this.subscribers.set(runId, group.add(subscriber));
    signal?.addEventListener("abort", wake);
    this.onFirst();
    return subscriber.subscription;
  }

  /** `what` is the narrowest interest that the change concerns. */
  publish(runId: string, what: Exclude<Interest, "all">, news?: News): void {
    const group = this.subscribers.get(runId);
    if (group === undefined) return;
    for (const subscriber of group) {
      const { interest } = subscriber.subscription;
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
