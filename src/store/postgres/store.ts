import type { Change, Lease, Receipt } from "../changes.ts";
import type { RunRow, StoredEntry, StoredMail, StoredRecord } from "../rows.ts";
import type { DueQuery, RunQuery, Store, Tally, Worker } from "../store.ts";
import { appendAll, arePlainAppends } from "./append.ts";
import { RUN_COLUMNS, type SelectedRun, toRunRow } from "./columns.ts";
import { type Database, NOW_MS, type Session } from "./database.ts";
import { Delivery } from "./delivery.ts";
import { decide } from "./draft.ts";
import { type Jobs, jobsFor } from "./jobs.ts";
import { loadDraft } from "./load.ts";
import { type Keyed, sharedLookup } from "./lookup.ts";
import type { Notifications } from "./notifications.ts";
import { findDue, findRecords, findRuns, SELECT_RECORD } from "./queries.ts";
import { BLOB_LOCK, saveDraft } from "./save.ts";

const MAIL = "mail.id, mail.key, body FROM keelson.runs JOIN keelson.mail ON run = serial WHERE";

export class PostgresStore implements Store {
  private readonly database: Database;
  private readonly jobs: Jobs;
  private readonly notifications: Notifications;
  private readonly deliveries = new Set<Delivery>();
  private readonly findRun = this.lookup<SelectedRun>(`${RUN_COLUMNS} FROM keelson.runs WHERE`);
  private readonly findResult = this.lookup<{ result: string }>(
    "result FROM keelson.runs WHERE result IS NOT NULL AND",
  );
  private readonly findMail = this.lookup<StoredMail>(`${MAIL} pending AND`, "ORDER BY mail.id");
  private readonly findDecisions = this.lookup<StoredMail>(`${MAIL} NOT pending AND`, "ORDER BY mail.id");

  constructor(database: Database, jobs: Jobs, notifications: Notifications) {
    this.database = database;
    this.jobs = jobs;
    this.notifications = notifications;
  }

  async commit(changes: Change[]): Promise<Receipt[]> {
    if (arePlainAppends(changes)) {
      const receipts = await appendAll(this.database, changes);
      if (receipts.some((receipt) => receipt.ok)) this.notifications.announceProgress();
      return receipts;
    }
    const { receipts, queues } = await this.transact(changes);
    if (receipts.some((receipt) => receipt.ok)) this.notifications.announce(queues);
    return receipts;
  }

  async renew({ owner, leaseMs }: Lease, runIds: string[]): Promise<string[]> {
    const renewed = await this.column<string>(
      `UPDATE keelson.runs SET lease_until = ${NOW_MS} + $1 WHERE serial = ANY (ARRAY(
         SELECT serial FROM keelson.runs WHERE id = ANY ($2) AND owner = $3 ORDER BY serial FOR UPDATE
       )) RETURNING id AS value`,
      leaseMs,
      runIds,
      owner,
    );
    const kept = new Set(renewed);
    return runIds.filter((id) => kept.has(id));
  }

  async remove(runIds: string[]): Promise<{ blobs: number }> {
    const blobs = await this.database.transaction((session) => removeRuns(session, runIds));
    this.notifications.announce([]);
    return { blobs };
  }

  async run(runId: string): Promise<RunRow | undefined> {
    return (await this.findRun(runId)).map(toRunRow)[0];
  }

  runs(query: RunQuery): Promise<RunRow[]> {
    return findRuns(this.database, query);
  }

  due(query: DueQuery): Promise<RunRow[]> {
    return findDue(this.database, query);
  }

  nextWakeAtMs(afterMs: number): Promise<number | undefined> {
    return this.value("SELECT min(wake_at) AS value FROM keelson.runs WHERE wake_at > $1 AND wake_at > 0", afterMs);
  }

  owners(): Promise<{ owner: string; leaseLapsed: boolean }[]> {
    return this.database.rows(
      `SELECT owner, min(lease_until) <= ${NOW_MS} AS "leaseLapsed" FROM keelson.runs WHERE owner IS NOT NULL GROUP BY 1`,
    );
  }

  tally(createdFromMs: number): Promise<Tally[]> {
    return this.database.rows(
      `SELECT created_at / 86400000 * 86400000 AS "dayMs", name, status, count(*) AS runs, sum(tokens) AS tokens,
         sum(cost_usd) AS "costUsd" FROM keelson.runs WHERE created_at >= $1 GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`,
      createdFromMs,
    );
  }

  entries(runId: string, from: number, limit: number): Promise<StoredEntry[]> {
    return this.database.rows(
      `SELECT text, encode(hash, 'hex') AS hash FROM keelson.entries
       WHERE run = (SELECT serial FROM keelson.runs WHERE id = $1) AND position >= $2::bigint ORDER BY position LIMIT $3`,
      runId,
      from,
      limit,
    );
  }

  async result(runId: string): Promise<string | undefined> {
    return (await this.findResult(runId))[0]?.result;
  }

  mail(runId: string): Promise<StoredMail[]> {
    return this.findMail(runId);
  }

  decisions(runId: string): Promise<StoredMail[]> {
    return this.findDecisions(runId);
  }

  async mailed(owner: string): Promise<string[]> {
    // Prepared, because every notification leads here and planning would be most of the cost.
    const runs = await this.database.prepared<{ id: string }>(
      "SELECT id FROM keelson.runs WHERE owner = $1 AND EXISTS (SELECT FROM keelson.mail WHERE run = serial AND pending)",
      owner,
    );
    return runs.map((run) => run.id);
  }

  blob(hash: string): Promise<Uint8Array | undefined> {
    return this.value("SELECT bytes AS value FROM keelson.blobs WHERE hash = $1", hash);
  }

  blobsOf(runId: string): Promise<string[]> {
    return this.column("SELECT hash AS value FROM keelson.blob_holders WHERE run_id = $1 ORDER BY hash", runId);
  }

  async record(key: string): Promise<StoredRecord | undefined> {
    const sql = `${SELECT_RECORD} WHERE left(key, 500) = left($1, 500) AND key = $1`;
    return (await this.database.rows<StoredRecord>(sql, key))[0];
  }

  records(prefix: string, page: { after?: string; limit?: number } = {}): Promise<StoredRecord[]> {
    return findRecords(this.database, prefix, page);
  }

  watch(listener: () => void): () => void {
    return this.notifications.subscribe(() => listener());
  }

  async deliver(worker: Worker): Promise<{ stop(): Promise<void> }> {
    const delivery = new Delivery(this.jobs, this.notifications, worker);
    this.deliveries.add(delivery);
    return {
      stop: async () => {
        if (this.deliveries.delete(delivery)) await delivery.stop();
      },
    };
  }

  async close(): Promise<void> {
    const deliveries = [...this.deliveries];
    this.deliveries.clear();
    await Promise.all(deliveries.map((delivery) => delivery.stop()));
    await this.jobs.close();
    this.notifications.close();
    await this.database.close();
  }

  /** The changes and the jobs that they call for, in one transaction. */
  private async transact(changes: Change[]): Promise<{ receipts: Receipt[]; queues: string[] }> {
    for (;;) {
      const { receipts, queues } = await this.database.transaction(async (session) => {
        const draft = await loadDraft(session, changes);
        const receipts = changes.map((change) => decide(draft, change));
        const jobs = jobsFor(draft);
        const queues = [...jobs.keys()];
        // The first job for a queue lets go of its locks, having written nothing, while the queue is made.
        if (!queues.every((queue) => this.jobs.knows(queue))) return { queues };
        await saveDraft(session, draft);
        await this.jobs.enqueue(session, jobs);
        return { receipts, queues };
      });
      if (receipts) return { receipts, queues };
      await this.jobs.prepare(queues);
    }
  }

  private lookup<Row>(select: string, order = ""): (runId: string) => Promise<Row[]> {
    const sql = `SELECT runs.id AS "runId", ${select} runs.id = ANY ($1) ${order}`;
    return sharedLookup((runIds) => this.database.rows<Keyed<Row>>(sql, runIds));
  }

  private async column<Value>(sql: string, ...parameters: unknown[]): Promise<Value[]> {
    return (await this.database.rows<{ value: Value }>(sql, ...parameters)).map((row) => row.value);
  }

  private async value<Value>(sql: string, ...parameters: unknown[]): Promise<Value | undefined> {
    return (await this.column<Value | null>(sql, ...parameters))[0] ?? undefined;
  }
}

/** Returns how many blobs went with the runs. Their jobs stay, and are dropped when they are delivered. */
async function removeRuns(session: Session, runIds: string[]): Promise<number> {
  const runs = await session.rows<{ serial: number }>(
    "SELECT serial FROM keelson.runs WHERE id = ANY ($1) ORDER BY serial + 0 FOR UPDATE",
    runIds,
  );
  const held = await session.rows<{ hash: string }>(
    `WITH entries AS (DELETE FROM keelson.entries WHERE run = ANY ($1)),
       labels AS (DELETE FROM keelson.labels WHERE run = ANY ($1)),
       mail AS (DELETE FROM keelson.mail WHERE run = ANY ($1)),
       runs AS (DELETE FROM keelson.runs WHERE serial = ANY ($1)),
       records AS (DELETE FROM keelson.records WHERE run_id = ANY ($2))
     DELETE FROM keelson.blob_holders WHERE run_id = ANY ($2) RETURNING hash`,
    runs.map((run) => run.serial),
    runIds,
  );
  if (held.length === 0) return 0;
  await session.rows(`SELECT pg_advisory_xact_lock(${BLOB_LOCK})`);
  const collected = await session.rows(
    `DELETE FROM keelson.blobs WHERE hash = ANY ($1)
     AND NOT EXISTS (SELECT FROM keelson.blob_holders WHERE hash = blobs.hash) RETURNING hash`,
    held.map((hold) => hold.hash),
  );
  return collected.length;
}
