import type { Services } from "./services.ts";

/** This process's claim on one run. */
export interface HeldLease {
  /** By this process's clock, counted from before the store was asked, so it errs on the early side. */
  readonly untilMs: number;
  /** Asks the store. False when the run has another owner, or when the store cannot say. */
  renew(): Promise<boolean>;
}

interface Holding {
  untilMs: number;
  lost(): void;
}

/** Keeps the leases of all the runs that one engine owns, with one write for all of them. */
export class Leases {
  private readonly services: Services;
  private readonly holdings = new Map<string, Holding>();
  private disarm: (() => void) | undefined;

  constructor(services: Services) {
    this.services = services;
  }

  /** `askedAtMs` is a time before the run was acquired. */
  hold(runId: string, askedAtMs: number, lost: () => void): HeldLease {
    const holding: Holding & HeldLease = {
      untilMs: askedAtMs + this.services.leaseMs,
      lost,
      renew: async () => (await this.renew([[runId, holding]])) > 0,
    };
    this.holdings.set(runId, holding);
    this.arm();
    return holding;
  }

  drop(runId: string): void {
    this.holdings.delete(runId);
    if (this.holdings.size > 0) return;
    this.disarm?.();
    this.disarm = undefined;
  }

  private arm(): void {
    const renewAll = (): void => {
      this.disarm = undefined;
      this.arm();
      void this.renew([...this.holdings]);
    };
    this.disarm ??= this.services.clock.setTimer(this.services.leaseMs / 3, renewAll, "upkeep");
  }

  private async renew(holdings: [string, Holding][]): Promise<number> {
    const { store, clock, owner, leaseMs } = this.services;
    const askedAtMs = clock.now();
    const runIds = holdings.map(([runId]) => runId);
    // A store that is down decides nothing: the lease runs on, and the next renewal asks again.
    const renewed = await store.renew({ owner, leaseMs }, runIds).catch(() => undefined);
    if (renewed === undefined) return 0;
    const kept = new Set(renewed);
    for (const [runId, holding] of holdings) {
      if (kept.has(runId)) holding.untilMs = Math.max(holding.untilMs, askedAtMs + leaseMs);
      else holding.lost();
    }
    return kept.size;
  }
}
