import type { Job } from "pg-boss";
import type { Worker } from "../store.ts";
import { HEARTBEAT_SECONDS, type Jobs, queueOf, type Reminder } from "./jobs.ts";
import type { Notifications } from "./notifications.ts";

/** Small enough that a burst spreads over the workers. */
const BATCH = 50;
const GAP_MS = 20;
const UPKEEP_MS = (HEARTBEAT_SECONDS * 1000) / 4;
const GROUP_REST_MS = 1000;

type Fate = "held" | "done" | "later";

/**
 * Hands jobs to a worker. A job stays active while the worker has its run, so pg-boss delivers it again if the worker
 * dies. No failure here needs handling: the job comes back, and a second delivery is harmless.
 */
export class Delivery {
  private readonly jobs: Jobs;
  private readonly worker: Worker;
  private readonly fates = new Map<Job<Reminder>, Fate>();
  /** Queues that may have jobs, in the order of their turns. */
  private readonly ready = new Set<string>();
  /** Concurrency groups found full, and when to try them again. The limit itself is held by the store's `acquire`. */
  private readonly resting = new Map<string, number>();
  private readonly unsubscribe: () => void;
  private readonly upkeep: NodeJS.Timeout;
  private timer: NodeJS.Timeout | undefined;
  private round: Promise<void> | undefined;
  private upkeeping: Promise<void> | undefined;
  private stopped = false;

  constructor(jobs: Jobs, notifications: Notifications, worker: Worker) {
    this.jobs = jobs;
    this.worker = worker;
    this.unsubscribe = notifications.subscribe((queues) => this.expect(queues));
    this.upkeep = setInterval(() => {
      this.upkeeping ??= this.keepUp()
        .catch(leaveToRedelivery)
        .finally(() => {
          this.upkeeping = undefined;
        });
    }, UPKEEP_MS);
    this.expect(undefined);
  }

  /** Jobs of runs that the worker still has go back to the queue, for whoever takes them over. */
  async stop(): Promise<void> {
    this.stopped = true;
    this.unsubscribe();
    clearInterval(this.upkeep);
    clearTimeout(this.timer);
    await Promise.all([this.round, this.upkeeping]);
    for (const [job, fate] of this.fates) if (fate === "held") this.fates.set(job, "later");
    await this.settle().catch(leaveToRedelivery);
  }

  private expect(queues: string[] | undefined): void {
    if (queues?.length !== 0) {
      for (const queue of this.worker.routes().map(queueOf)) if (queues?.includes(queue) ?? true) this.ready.add(queue);
    }
    if (this.hasWork()) this.schedule(0);
  }

  private hasWork(): boolean {
    if (this.ready.size > 0 && this.worker.freeSlots() > 0) return true;
    return [...this.fates.values()].some((fate) => fate !== "held");
  }

  private schedule(delayMs: number): void {
    if (this.stopped || this.timer || this.round) return;
    this.timer = setTimeout(() => {
      this.timer = undefined;
      this.round = this.settle()
        .then(() => this.fetch())
        .catch(() => this.ready.clear())
        .finally(() => {
          this.round = undefined;
          if (this.hasWork()) this.schedule(GAP_MS);
        });
    }, delayMs);
  }

  private async fetch(): Promise<void> {
    for (const [group, untilMs] of this.resting) if (untilMs <= performance.now()) this.resting.delete(group);
    for (const queue of [...this.ready]) {
      const batchSize = Math.min(BATCH, this.worker.freeSlots());
      if (batchSize <= 0 || this.stopped) return;
      this.ready.delete(queue);
      await this.jobs.prepare([queue]);
      const fetched = await this.jobs.boss.fetch<Reminder>(queue, {
        batchSize,
        ignoreGroups: [...this.resting.keys()],
      });
      if (fetched.length === batchSize) this.ready.add(queue);
      for (const job of fetched) void this.offer(job);
    }
  }

  private async offer(job: Job<Reminder>): Promise<void> {
    this.fates.set(job, "held");
    const fate = this.stopped ? "later" : await this.hand(job.data).catch(() => "later" as const);
    if (fate === "later" && job.groupId) this.resting.set(job.groupId, performance.now() + GROUP_REST_MS);
    this.fates.set(job, fate);
    this.schedule(GAP_MS);
  }

  private async hand(reminder: Reminder): Promise<Fate> {
    if ("run" in reminder) return this.worker.offer(JSON.parse(reminder.run));
    await this.worker.tick(JSON.parse(reminder.tick));
    return "done";
  }

  private async settle(): Promise<void> {
    const [done, later] = [this.byQueue("done"), this.byQueue("later")];
    for (const [job, fate] of this.fates) if (fate !== "held") this.fates.delete(job);
    // Deleted, not completed: the log is the history, and a short table keeps fetches fast.
    for (const [queue, jobs] of done) await this.jobs.boss.deleteJob(queue, jobs);
    for (const [queue, jobs] of later) await this.jobs.boss.fail(queue, jobs);
  }

  private async keepUp(): Promise<void> {
    for (const [queue, jobs] of this.byQueue("held")) await this.jobs.boss.touch(queue, jobs);
    await this.jobs.prepare([]);
    await this.jobs.boss.supervise();
  }

  private byQueue(wanted: Fate): Map<string, Job<Reminder>[]> {
    const queues = new Map<string, Job<Reminder>[]>();
    for (const [job, fate] of this.fates) {
      if (fate !== wanted) continue;
      const jobs = queues.get(job.name) ?? [];
      jobs.push(job);
      queues.set(job.name, jobs);
    }
    return queues;
  }
}

function leaveToRedelivery(): void {}
