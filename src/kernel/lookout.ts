import type { Services } from "./services.ts";

export interface LookoutHost {
  isHeld(runId: string): boolean;
  holdsAny(): boolean;
  /** Some run may have become due. */
  changed(): void;
  mailed(runId: string): void;
}

/** Notices what other processes commit: new work, mail for the runs held here, and changes that readers wait for. */
export class Lookout {
  private readonly services: Services;
  private readonly host: LookoutHost;
  private unwatch: (() => void) | undefined;
  private looking: "no" | "yes" | "again" = "no";
  private restsUntilMs = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(services: Services, host: LookoutHost) {
    this.services = services;
    this.host = host;
  }

  start(): void {
    this.unwatch ??= this.services.store.watch(() => void this.look());
  }

  stop(): void {
    this.unwatch?.();
    clearTimeout(this.timer);
  }

  private async look(): Promise<void> {
    const { services, host } = this;
    const isBusy = this.looking !== "no";
    this.looking = "again";
    while (!isBusy && this.looking === "again" && !services.closed) {
      this.looking = "yes";
      host.changed();
      try {
        if (host.holdsAny()) for (const runId of await services.store.mailed(services.owner)) host.mailed(runId);
        await this.pollFeed();
      } catch (error) {
        if (!services.closed) services.report(error);
      }
    }
    if (!isBusy) this.looking = "no";
  }

  /** It goes by the real clock, since it is about processor time. */
  private async pollFeed(): Promise<void> {
    const { feed } = this.services;
    const waitMs = this.restsUntilMs - performance.now();
    if (waitMs >= 1) {
      this.timer ??= setTimeout(() => {
        this.timer = undefined;
        void this.look();
      }, waitMs);
      return;
    }
    await feed.poll(this.host.isHeld);
    this.restsUntilMs = performance.now() + feed.restMs;
  }
}
