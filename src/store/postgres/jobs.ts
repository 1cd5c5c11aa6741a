import { hash } from "node:crypto";
import type { Clock, JobInsert, PgBoss } from "pg-boss";
import type { RunRow } from "../rows.ts";
import type { Database, Session } from "./database.ts";
import type { Draft } from "./draft.ts";
import { explain, lostRace } from "./faults.ts";
import { ensureJobSchema, needsMigration } from "./migrations.ts";

/** A run's id or a schedule's key, as JSON text: a job's data is jsonb, which cannot hold every string. */
export type Reminder = { run: string } | { tick: string };

/** The shortest that pg-boss allows. A job whose worker misses it is delivered again. */
export const HEARTBEAT_SECONDS = 10;
const LATEST_DATE_MS = Date.UTC(9999, 0);

const QUEUE_OPTIONS = {
  heartbeatSeconds: HEARTBEAT_SECONDS,
  expireInSeconds: 23 * 3600,
  // A job is a reminder and never gives up. It is the kernel that parks a run which keeps killing its worker.
  retryLimit: 2 ** 31 - 1,
  retryDelay: 1,
  retryBackoff: true,
  retryDelayMax: 5,
};

// The housekeeping of pg-boss is no reason for a process to stay alive.
const BACKGROUND_CLOCK: Clock = {
  now: Date.now,
  setTimeout: (work, ms) => setTimeout(work, ms).unref(),
  clearTimeout: (timer) => clearTimeout(timer as NodeJS.Timeout),
  setInterval: (work, ms) => setInterval(work, ms).unref(),
  clearInterval: (timer) => clearInterval(timer as NodeJS.Timeout),
};

/** One pg-boss queue for each route, so a worker fetches only runs of the definitions that it has loaded. */
export function queueOf(route: string): string {
  return `${route.replace(/[^\w.-]/g, "_").slice(0, 60)}/${hash("sha256", route).slice(0, 12)}`;
}

/** The jobs that a batch calls for, by queue: one for each run or record that it gives a new wake time. */
export function jobsFor(draft: Draft): Map<string, JobInsert<Reminder>[]> {
  const jobs = new Map<string, JobInsert<Reminder>[]>();
  const add = (route: string, job: JobInsert<Reminder>, atMs: number): void => {
    const queue = queueOf(route);
    const queued = jobs.get(queue) ?? [];
    queued.push(atMs <= draft.nowMs ? job : delayed(job, atMs));
    jobs.set(queue, queued);
  };
  for (const { row, before } of draft.runs.values()) {
    if (row.wakeAtMs === null || (row.wakeAtMs === before?.wakeAtMs && row.epoch === before.epoch)) continue;
    // What was due by the writer's own clock is not delayed because the server's is a little behind.
    const atMs = row.wakeAtMs <= row.updatedAtMs ? 0 : row.wakeAtMs;
    add(row.route, { data: { run: JSON.stringify(row.id) }, group: groupOf(row) }, atMs);
  }
  for (const [key, { written }] of draft.records) {
    if (written?.wake) add(written.wake.route, { data: { tick: JSON.stringify(key) } }, written.wake.atMs);
  }
  return jobs;
}

function groupOf({ queue, queueKey }: RunRow): JobInsert["group"] {
  return queue === null ? undefined : { id: hash("sha256", JSON.stringify([queue, queueKey])).slice(0, 16) };
}

/** With an id made of what and when, a run that goes back to sleep until the same time keeps the job that it has. */
function delayed(job: JobInsert<Reminder>, atMs: number): JobInsert<Reminder> {
  const id = hash("sha256", JSON.stringify([job.data, atMs])).slice(0, 32);
  return { ...job, id, startAfter: new Date(Math.min(atMs, LATEST_DATE_MS)) };
}

/** pg-boss, on the store's pool and in a schema beside the store's. It starts when it is first needed. */
export class Jobs {
  readonly boss: PgBoss;
  private readonly database: Database;
  private readonly known = new Set<string>();
  private mayLackSchema: boolean;

  constructor(Boss: typeof PgBoss, database: Database, migrate: boolean) {
    this.database = database;
    this.mayLackSchema = migrate;
    this.boss = new Boss({
      db: { executeSql: (text, values) => database.executeSql(text, values) },
      schema: database.jobSchema,
      createSchema: false,
      migrate,
      clock: BACKGROUND_CLOCK,
      supervise: false,
      schedule: false,
      registerInstance: false,
      monitorIntervalSeconds: 2,
      maintenanceIntervalSeconds: 3600,
      openTelemetry: { enabled: false },
    });
    // Its own timers try again, and the store's next statement reports a fault that lasts.
    this.boss.on("error", () => {});
  }

  knows(queue: string): boolean {
    return this.known.has(queue);
  }

  /** Starts pg-boss and creates the queues. Not for use inside a transaction: it takes a connection of its own. */
  async prepare(queues: string[], attemptsLeft = 3): Promise<void> {
    try {
      if (this.mayLackSchema) await ensureJobSchema(this.database);
      this.mayLackSchema = false;
      await this.boss.start();
      for (const queue of queues) {
        if (this.known.has(queue)) continue;
        await this.boss.createQueue(queue, QUEUE_OPTIONS);
        this.known.add(queue);
      }
    } catch (error) {
      // Of two processes that install pg-boss together, one can collide with the other's new tables.
      if (attemptsLeft > 1 && lostRace(explain(error, this.database.label)))
        return this.prepare(queues, attemptsLeft - 1);
      throw /^pg-boss (is not installed|database requires)/.test((error as Error).message)
        ? needsMigration(this.database.label)
        : explain(error, this.database.label);
    }
  }

  async enqueue(session: Session, jobs: Map<string, JobInsert<Reminder>[]>): Promise<void> {
    for (const [queue, queued] of jobs) await this.boss.insert(queue, queued, { db: session });
  }

  close(): Promise<void> {
    return this.boss.stop({ graceful: false });
  }
}
