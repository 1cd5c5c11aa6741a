import { assert } from "../log/errors.ts";
import type { Change, Receipt } from "../store/changes.ts";
import type { Store } from "../store/store.ts";
import { type Deferred, deferred } from "./deferred.ts";

/** Something with a change to make. The change is asked for at the last moment, so that it holds all it can. */
export interface Source {
  take(): Change;
  stored(receipt: Receipt): void;
  /** The change may or may not have been stored. */
  failed(error: unknown): void;
}

/** Group commit: whatever is ready at the end of an event-loop turn shares one synced transaction. */
export class Committer {
  private readonly store: Store;
  private readonly onStored: (change: Change, receipt: Receipt) => void;
  private waiting: Source[] = [];
  private isFlushing = false;
  private drained: Deferred | undefined;

  constructor(store: Store, onStored: (change: Change, receipt: Receipt) => void) {
    this.store = store;
    this.onStored = onStored;
  }

  enlist(source: Source): void {
    this.waiting.push(source);
    if (!this.isFlushing) setImmediate(this.flush);
    this.isFlushing = true;
  }

  submit(change: Change): Promise<Receipt> {
    return new Promise((stored, failed) => this.enlist({ take: () => change, stored, failed }));
  }

  /** Outside any group, so that a change that keeps failing does not take others with it. */
  commitAlone(source: Source): void {
    void this.commit([source]);
  }

  async idle(): Promise<void> {
    if (!this.isFlushing) return;
    this.drained ??= deferred();
    await this.drained.promise;
  }

  private readonly flush = (): void => {
    const sources = this.waiting;
    this.waiting = [];
    void this.commit(sources, this.flushed);
  };

  private readonly flushed = (): void => {
    this.isFlushing = this.waiting.length > 0;
    if (this.isFlushing) setImmediate(this.flush);
    else {
      this.drained?.resolve();
      this.drained = undefined;
    }
  };

  private async commit(enlisted: Source[], done?: () => void): Promise<void> {
    const sources: Source[] = [];
    const changes: Change[] = [];
    for (const source of enlisted) {
      try {
        changes.push(source.take());
        sources.push(source);
      } catch (error) {
        source.failed(error);
      }
    }
    let receipts: Receipt[] | undefined;
    try {
      receipts = await this.store.commit(changes);
    } catch (error) {
      for (const source of sources) source.failed(error);
    }
    if (receipts) this.report(sources, changes, receipts);
    done?.();
  }

  private report(sources: Source[], changes: Change[], receipts: Receipt[]): void {
    sources.forEach((source, index) => {
      const change = changes[index];
      const receipt = receipts[index];
      assert(change && receipt, "the store gave fewer receipts than changes");
      source.stored(receipt);
      if (receipt.ok) this.onStored(change, receipt);
    });
  }
}
