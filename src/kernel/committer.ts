import { assert } from "../log/errors.ts";
import type { Change, Receipt } from "../store/changes.ts";
import type { Store } from "../store/store.ts";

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
  private flushing: Promise<void> | undefined;

  constructor(store: Store, onStored: (change: Change, receipt: Receipt) => void) {
    this.store = store;
    this.onStored = onStored;
  }

  enlist(source: Source): void {
    this.waiting.push(source);
    this.flushing ??= this.flush();
  }

  submit(change: Change): Promise<Receipt> {
    return new Promise((stored, failed) => this.enlist({ take: () => change, stored, failed }));
  }

  /** Outside any group, so that a change that keeps failing does not take others with it. */
  commitAlone(source: Source): void {
    void this.commit([source]);
  }

  async idle(): Promise<void> {
    await this.flushing;
  }

  private async flush(): Promise<void> {
    while (this.waiting.length > 0) {
      await new Promise(setImmediate);
      const sources = this.waiting;
      this.waiting = [];
      await this.commit(sources);
    }
    this.flushing = undefined;
  }

  private async commit(enlisted: Source[]): Promise<void> {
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
    let receipts: Receipt[];
    try {
      receipts = await this.store.commit(changes);
    } catch (error) {
      for (const source of sources) source.failed(error);
      return;
    }
    sources.forEach((source, index) => {
      const change = changes[index];
      const receipt = receipts[index];
      assert(change && receipt, "the store gave fewer receipts than changes");
      source.stored(receipt);
      if (receipt.ok) this.onStored(change, receipt);
    });
  }
}
