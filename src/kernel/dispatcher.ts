import type { Acquire, Refusal } from "../store/changes.ts";
import type { RunRow } from "../store/rows.ts";
import type { Worker } from "../store/store.ts";
import { isProvablyDead } from "./owner.ts";
import { countStart, type Queue } from "./queues.ts";
import type { Services } from "./services.ts";

export type Terms = Omit<Acquire, "type" | "runId" | "lease">;

export interface DispatchHost {
  queues: Readonly<Record<string, Queue>>;
  /** The trees that may be driven; undefined means all. */
  roots: ReadonlySet<string> | undefined;
  /** Acquires the run and starts to drive it. */
  take(run: RunRow, terms: Terms): Promise<Refusal | undefined>;
  /** Takes an orphan from its owner and gives it straight back. */
  tidy(run: RunRow): Promise<unknown>;
  /** Resolves once the run has left this process. Undefined when it is not here. */
  whenGone(runId: string): Promise<void> | undefined;
  report(error: unknown): void;
}

const PAGE = 200;
const ORPHAN_SCAN_MS = 1000;

/** Finds runs that need a worker: due, or orphaned. Two workers may find the same run; the store gives it to one. */
export class Dispatcher implements Omit<Worker, "tick"> {
  private readonly services: Services;
  private readonly host: DispatchHost;
  private scanning: Promise<void> | undefined;
  private wanted = false;
  private wantsOrphans = false;
  /** The last scan left runs behind for lack of a slot. */
  private starved = false;
  private wasStarved = false;
  private stopped = false;
  private wake: { atMs: number; disarm(): void } | undefined;
  private disarmUpkeep: (() => void) | undefined;

  constructor(services: Services, host: DispatchHost) {
    this.services = services;
    this.host = host;
  }

  /** Scans soon. Resolves once a scan that began after this call is over. */
  poke(orphansToo = false): Promise<void> {
    if (this.stopped || this.routes().length === 0 || this.host.roots?.size === 0) return Promise.resolve();
    this.wanted = true;
    this.wantsOrphans ||= orphansToo;
    this.scanning ??= this.scanWhileWanted();
    return this.scanning;
  }

  /** Runs may be waiting for a slot, and new ones must not pass them. */
  get hasBacklog(): boolean {
    return this.starved || this.wasStarved;
  }

  slotFreed(): void {
    if (this.starved) void this.poke(this.wantsOrphans);
  }

  /** Scans at that time, unless a scan is planned earlier. */
  wakeAt(atMs: number): void {
    if (this.stopped || (this.wake && this.wake.atMs <= atMs)) return;
    this.wake?.disarm();
    const { clock } = this.services;
    const fire = (): void => {
      this.wake = undefined;
      void this.poke();
    };
    if (atMs <= clock.now()) fire();
    else this.wake = { atMs, disarm: clock.setTimer(atMs - clock.now(), fire, "wake") };
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.wake?.disarm();
    this.disarmUpkeep?.();
    await this.scanning;
  }

  routes(): string[] {
    return this.services.registry.routes();
  }

  freeSlots(): number {
    return this.stopped ? 0 : this.services.slots.free;
  }

  async offer(runId: string): Promise<"done" | "later"> {
    const run = this.host.whenGone(runId) ? undefined : await this.services.store.run(runId);
    const refusal = run && (this.mayDrive(run) && !this.stopped ? await this.admitOffered(run) : "full");
    const gone = this.host.whenGone(runId);
    await gone;
    return gone || refusal === undefined || refusal === "ended" || refusal === "not_due" ? "done" : "later";
  }

  /** A queue is served in order of arrival, which only a scan knows. */
  private async admitOffered(run: RunRow): Promise<Refusal | undefined> {
    const isInLine = run.queue !== null && run.wakeAtMs !== null && run.wakeAtMs <= this.services.clock.now();
    if (!isInLine) return this.admit(run);
    await this.poke();
    return "full";
  }

  private async scanWhileWanted(): Promise<void> {
    // Pokes from one commit come one after another, and one scan serves them all.
    await Promise.resolve();
    while (this.wanted && !this.stopped) {
      this.wanted = false;
      this.wasStarved = this.starved;
      this.starved = false;
      await this.scan().catch(this.host.report);
      this.wasStarved = false;
    }
    this.scanning = undefined;
    const upkeep = (): void => {
      this.disarmUpkeep = undefined;
      void this.poke(true);
    };
    const everyMs = Math.min(ORPHAN_SCAN_MS, this.services.leaseMs / 3);
    if (!this.stopped) this.disarmUpkeep ??= this.services.clock.setTimer(everyMs, upkeep, "upkeep");
  }

  private async scan(): Promise<void> {
    const { store, clock } = this.services;
    const nowMs = clock.now();
    if (this.wantsOrphans) {
      this.wantsOrphans = false;
      await this.takeOrphans();
      this.wantsOrphans ||= this.starved;
    }
    for (const queue of [null, ...Object.keys(this.host.queues)]) await this.takeDue(queue, nowMs);
    const nextMs = await store.nextWakeAtMs(nowMs);
    if (nextMs !== undefined) this.wakeAt(nextMs);
  }

  private async takeOrphans(): Promise<void> {
    const { store } = this.services;
    for (const { owner, leaseLapsed } of await store.owners()) {
      const isDead = owner !== this.services.owner && isProvablyDead(owner);
      if (!isDead && !leaseLapsed) continue;
      const runs = await store.runs({ owner, oldestFirst: true, limit: Number.MAX_SAFE_INTEGER });
      const orphans = runs.filter((run) => (isDead || run.leaseLapsed) && this.mayDrive(run));
      await Promise.all(orphans.map((run) => this.adopt(run, isDead ? owner : undefined)));
    }
  }

  /** An orphan still counts against its queue, so those that no longer fit in it must get back in line. */
  private async adopt(run: RunRow, replacing: string | undefined): Promise<void> {
    if ((await this.admit(run, replacing)) === "full" && run.queue !== null) await this.host.tidy(run);
  }

  private async takeDue(queue: string | null, nowMs: number, startedOnly = false): Promise<void> {
    const limits = queue === null ? undefined : this.host.queues[queue];
    const rootIds = this.host.roots && [...this.host.roots];
    const fullKeys = new Set<string>();
    for (let isMoving = true; isMoving && !this.stopped; ) {
      const limit = Math.min(this.freeSlots(), limits?.concurrency ?? PAGE, PAGE);
      if (limit <= 0) {
        this.starved = true;
        return;
      }
      const exceptKeys = fullKeys.size > 0 ? [...fullKeys] : undefined;
      const query = { nowMs, routes: this.routes(), rootIds, queue, exceptKeys, startedOnly, limit };
      const runs = await this.services.store.due(query);
      const refusals = limits?.rate
        ? await this.admitInTurn(runs)
        : await Promise.all(runs.map((run) => this.admit(run)));
      // The rate limit holds up only first starts, and runs that are waking may be behind a page of those.
      if (refusals.includes("conflict")) return runs.length === limit ? this.takeDue(queue, nowMs, true) : undefined;
      const keysBefore = fullKeys.size;
      runs.forEach(({ queueKey }, index) => {
        if (refusals[index] === "full" && queueKey !== null && limits?.perKey) fullKeys.add(queueKey);
      });
      // A run that is still leaving this process is refused as held, and would be found again at once.
      const isBlocked =
        fullKeys.size === keysBefore && refusals.every((refusal) => refusal === "full" || refusal === "held");
      isMoving = runs.length === limit && !isBlocked && !(await this.isQueueFull(queue, refusals));
    }
  }

  /** Tells a full queue from full keys, so that a scan does not walk every waiting key in vain. */
  private async isQueueFull(queue: string | null, refusals: (Refusal | undefined)[]): Promise<boolean> {
    const concurrency = queue === null ? undefined : this.host.queues[queue]?.concurrency;
    if (concurrency === undefined || !refusals.includes("full")) return false;
    const running = await this.services.store.runs({ statuses: ["running"], limit: Number.MAX_SAFE_INTEGER });
    return running.filter((run) => run.queue === queue).length >= concurrency;
  }

  /** Each start rewrites the queue's one rate record, so they cannot share a commit. */
  private async admitInTurn(runs: RunRow[]): Promise<(Refusal | undefined)[]> {
    const refusals: (Refusal | undefined)[] = [];
    for (const run of runs) {
      const isNew = run.epoch === 0;
      refusals.push(isNew && refusals.includes("conflict") ? "conflict" : await this.admit(run));
    }
    return refusals;
  }

  /** `conflict` means that the rate limit has no room now. */
  private async admit(run: RunRow, replacing?: string): Promise<Refusal | undefined> {
    const { store, clock, slots } = this.services;
    const queue = run.queue === null ? undefined : this.host.queues[run.queue];
    const terms: Terms = { dueAtMs: clock.now(), replacing };
    if (queue?.concurrency || queue?.perKey) terms.limits = { concurrency: queue.concurrency, perKey: queue.perKey };
    if (queue?.rate && run.epoch === 0) {
      const counted = await countStart(store, String(run.queue), queue.rate, clock.now());
      if (typeof counted === "number") {
        this.wakeAt(counted);
        return "conflict";
      }
      terms.records = [counted];
    }
    if (slots.free <= 0) this.starved = true;
    return slots.free <= 0 ? "full" : this.host.take(run, terms);
  }

  mayDrive(run: Pick<RunRow, "queue" | "route" | "rootId">): boolean {
    const { roots, queues } = this.host;
    const knowsQueue = run.queue === null || Object.hasOwn(queues, run.queue);
    return knowsQueue && this.services.registry.serves(run.route) && (roots?.has(run.rootId) ?? true);
  }
}
