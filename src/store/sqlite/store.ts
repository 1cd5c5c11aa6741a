import { setTimeout as delay } from "node:timers/promises";
import { isKeelsonError } from "../../log/errors.ts";
import type { Change, Lease, Receipt } from "../changes.ts";
import { storeClosed } from "../conditions.ts";
import type { RunRow, StoredEntry, StoredMail, StoredRecord } from "../rows.ts";
import type { DueQuery, RunQuery, Store, Tally } from "../store.ts";
import { applyAll } from "./apply.ts";
import { Database, explain } from "./database.ts";
import { findEntries } from "./entries.ts";
import { migrate, readFormat } from "./migrations.ts";
import { findDue, findRun, findRuns } from "./queries.ts";

const POLL_MS = 20;
const OPEN_ATTEMPTS = 50;
const RECORD = "SELECT key, value, version, run_id AS runId FROM records";

/** Opens or creates a store file. `nowMs` times the leases. */
export async function openSqliteStore(path: string, nowMs: () => number): Promise<Store> {
  for (let attempt = 1; ; attempt++) {
    let database: Database | undefined;
    try {
      database = new Database(path);
      readFormat(database);
      // macOS needs fullfsync for a sync to reach the disk; elsewhere it does nothing.
      database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON");
      // A commit of many runs rewrites the same pages, which a later checkpoint copies only once.
      database.exec("PRAGMA wal_autocheckpoint = 2000");
      migrate(database);
      return new SqliteStore(database, nowMs);
    } catch (cause) {
      database?.close();
      const error = explain(cause, path);
      // Switching a new file to WAL does not wait for a lock, so processes that start together take turns here.
      if (!isKeelsonError(error, "store_unavailable") || attempt === OPEN_ATTEMPTS) throw error;
      await delay(POLL_MS);
    }
  }
}

class SqliteStore implements Store {
  private readonly database: Database;
  private readonly nowMs: () => number;
  private commits = 0;
  private closed = false;

  constructor(database: Database, nowMs: () => number) {
    this.database = database;
    this.nowMs = nowMs;
  }

  commit(changes: Change[]): Promise<Receipt[]> {
    this.commits++;
    return this.write((database) => applyAll(database, changes, this.nowMs()));
  }

  renew({ owner, leaseMs }: Lease, runIds: string[]): Promise<string[]> {
    const sql = "UPDATE runs SET lease_until = ? WHERE id = ? AND owner = ?";
    return this.write((database) => runIds.filter((id) => database.run(sql, this.nowMs() + leaseMs, id, owner) > 0));
  }

  remove(runIds: string[]): Promise<{ blobs: number }> {
    return this.write((database) => ({ blobs: runIds.reduce((blobs, id) => blobs + removeRun(database, id), 0) }));
  }

  run(runId: string): Promise<RunRow | undefined> {
    return this.use((database) => findRun(database, this.nowMs(), runId));
  }

  runs(query: RunQuery): Promise<RunRow[]> {
    return this.use((database) => findRuns(database, this.nowMs(), query));
  }

  due(query: DueQuery): Promise<RunRow[]> {
    return this.use((database) => findDue(database, this.nowMs(), query));
  }

  nextWakeAtMs(afterMs: number): Promise<number | undefined> {
    return this.value("SELECT min(wake_at) FROM runs WHERE wake_at > ? + 0 AND wake_at > 0", afterMs);
  }

  async owners(): Promise<{ owner: string; leaseLapsed: boolean }[]> {
    const owners = await this.all<{ owner: string; untilMs: number }>(
      "SELECT owner, min(lease_until) AS untilMs FROM tails CROSS JOIN runs ON serial = run GROUP BY owner",
    );
    return owners.map(({ owner, untilMs }) => ({ owner, leaseLapsed: untilMs <= this.nowMs() }));
  }

  tally(createdFromMs: number): Promise<Tally[]> {
    return this.all(
      `SELECT created_at / 86400000 * 86400000 AS dayMs, name, status, count(*) AS runs, sum(tokens) AS tokens,
         sum(cost_usd) AS costUsd FROM runs WHERE created_at >= ? GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`,
      createdFromMs,
    );
  }

  entries(runId: string, from: number, limit: number): Promise<StoredEntry[]> {
    return this.use((database) => findEntries(database, runId, from, limit));
  }

  result(runId: string): Promise<string | undefined> {
    return this.value("SELECT result FROM runs WHERE id = ?", runId);
  }

  mail(runId: string): Promise<StoredMail[]> {
    return this.all("SELECT id, key, body FROM mail WHERE run_id = +? AND pending = 1 ORDER BY id", runId);
  }

  decisions(runId: string): Promise<StoredMail[]> {
    return this.all(
      "SELECT id, key, body FROM mail WHERE run_id = +? AND key IS NOT NULL AND pending = 0 ORDER BY id",
      runId,
    );
  }

  async mailed(owner: string): Promise<string[]> {
    const runs = await this.all<{ id: string }>(
      `SELECT id FROM tails CROSS JOIN runs ON serial = run
       WHERE EXISTS (SELECT 1 FROM mail WHERE pending = 1) AND owner = ?
         AND EXISTS (SELECT 1 FROM mail WHERE run_id = runs.id AND pending = 1)`,
      owner,
    );
    return runs.map((run) => run.id);
  }

  blob(hash: string): Promise<Uint8Array | undefined> {
    return this.value("SELECT bytes FROM blobs WHERE hash = ?", hash);
  }

  async blobsOf(runId: string): Promise<string[]> {
    const holds = await this.all<{ hash: string }>("SELECT hash FROM blob_holders WHERE run_id = ?", runId);
    return holds.map((hold) => hold.hash);
  }

  record(key: string): Promise<StoredRecord | undefined> {
    return this.use((database) => database.get(`${RECORD} WHERE key = ?`, key));
  }

  records(
    prefix: string,
    { after = "", limit = -1 }: { after?: string; limit?: number } = {},
  ): Promise<StoredRecord[]> {
    const sql = `${RECORD} WHERE key >= max(?, ?) AND key <> ? AND key < ? || x'ff' ORDER BY key LIMIT ? + 0`;
    return this.all(sql, prefix, after, after, prefix, limit);
  }

  watch(listener: () => void): () => void {
    // data_version moves when another connection commits; engines that share this one are told by the counter.
    const version = (): string => `${this.commits}/${this.database.value("PRAGMA data_version")}`;
    let seen = "";
    const timer = setInterval(() => {
      if (this.closed) return clearInterval(timer);
      const before = seen;
      try {
        seen = version();
      } catch {
        seen = ""; // The listener's own read will meet the fault and report it.
      }
      if (seen !== before) listener();
    }, POLL_MS);
    return () => clearInterval(timer);
  }

  async backup(path: string): Promise<void> {
    // A connection of its own lets runs go on meanwhile. A store in memory has only the one.
    const source = await this.use((database) =>
      database.path === ":memory:" ? database : new Database(database.path),
    );
    try {
      await source.backUpTo(path);
    } catch (error) {
      throw explain(error, path);
    } finally {
      if (source !== this.database) source.close();
    }
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    try {
      // The binding does not checkpoint on close, and people copy the one file.
      this.database.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // Another process is writing, or the disk is full. The WAL still holds everything.
    }
    this.database.close();
  }

  private all<Row>(sql: string, ...parameters: (string | number)[]): Promise<Row[]> {
    return this.use((database) => database.all<Row>(sql, ...parameters));
  }

  private value<Value>(sql: string, ...parameters: (string | number)[]): Promise<Value | undefined> {
    return this.use((database) => database.value<Value>(sql, ...parameters));
  }

  private write<Result>(work: (database: Database) => Result): Promise<Result> {
    return this.use((database) => database.transaction(() => work(database)));
  }

  private async use<Result>(work: (database: Database) => Result): Promise<Result> {
    if (this.closed) throw storeClosed();
    try {
      return work(this.database);
    } catch (error) {
      throw explain(error, this.database.path);
    }
  }
}

/** Returns how many blobs went with the run. */
function removeRun(database: Database, runId: string): number {
  database.run("DELETE FROM tails WHERE run = (SELECT serial FROM runs WHERE id = ?)", runId);
  database.run("DELETE FROM entries WHERE run = (SELECT serial FROM runs WHERE id = ?)", runId);
  database.run(
    `DELETE FROM labels WHERE (key, value, run) IN
       (SELECT label.key, label.value, serial FROM runs, json_each(runs.labels) AS label WHERE runs.id = ?)`,
    runId,
  );
  database.run("DELETE FROM mail WHERE run_id = ? AND key IS NOT NULL", runId);
  database.run("DELETE FROM mail WHERE run_id = ? AND pending = 1", runId);
  database.run("DELETE FROM records WHERE run_id = ?", runId);
  database.run("DELETE FROM runs WHERE id = ?", runId);
  const held = database.all<{ hash: string }>("DELETE FROM blob_holders WHERE run_id = ? RETURNING hash", runId);
  const collect =
    "DELETE FROM blobs WHERE hash = ? AND NOT EXISTS (SELECT 1 FROM blob_holders WHERE hash = blobs.hash)";
  return held.filter(({ hash }) => database.run(collect, hash) > 0).length;
}
