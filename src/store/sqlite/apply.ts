import { assert } from "../../log/errors.ts";
import type { Acquire, Append, Change, Create, Extras, Lease, Post, Receipt, Refusal } from "../changes.ts";
import { refuseAcquire, refusePost } from "../conditions.ts";
import type { StoredEntry, StoredMail } from "../rows.ts";
import { hasEnded, type NewMail, type NewRun, type RecordWrite, type RunRow, type Status } from "../rows.ts";
import type { Database } from "./database.ts";
import { Packing } from "./packing.ts";
import { findRun } from "./queries.ts";

const INSERT_ONE = "INSERT INTO entries VALUES (?, ?, unhex(?), ?)";
const INSERT_TWO = "INSERT INTO entries VALUES (?1, ?2, unhex(?3), ?4), (?1, ?2 + 1, unhex(?5), ?6)";
const STORED: Receipt = { ok: true };
const refused = (refusal: Refusal): Receipt => ({ ok: false, refusal });

/** Applies one change inside a transaction. Every condition is tested before the first write, so none is undone. */
export function apply(database: Database, change: Change, nowMs: number): Receipt {
  if (change.records?.some((write) => isStale(database, write))) return refused("conflict");
  switch (change.type) {
    case "append":
      return append(database, change);
    case "create":
      return create(database, change, nowMs);
    case "acquire":
      return acquire(database, change, nowMs);
    case "post":
      return post(database, change, nowMs);
    case "write":
      writeExtras(database, change);
      return STORED;
  }
}

function isStale(database: Database, { key, ifVersion }: RecordWrite): boolean {
  return (
    ifVersion !== undefined && ifVersion !== (database.value("SELECT version FROM records WHERE key = ?", key) ?? 0)
  );
}

function append(database: Database, change: Append): Receipt {
  const { runId, serial, from, entries, summary, release } = change;
  const advanced = database.runUnchecked(
    `UPDATE runs SET length = ?, head = coalesce(?, head), updated_at = ?
     WHERE serial = ? AND epoch = ? AND length = ? AND owner IS NOT NULL`,
    [from + entries.length, entries.at(-1)?.hash ?? null, change.atMs, serial, change.epoch, from],
  );
  if (advanced === 0) return refused("fenced");
  insertEntries(database, runId, serial, from, entries);
  for (const id of change.consume ?? []) consume(database, "id = ?", id);
  writeExtras(database, change);
  if (summary) {
    database.run(
      `UPDATE runs SET name = ?, definition = ?, key = ?, route = ?, request_ids = ?, tokens = ?, cost_usd = ?, detail = ?
       WHERE serial = ?`,
      summary.name,
      summary.definition,
      summary.key,
      summary.route,
      JSON.stringify(summary.requestIds),
      summary.tokens,
      summary.costUsd,
      summary.detail,
      serial,
    );
  }
  if (!release) return STORED;
  assert(summary, "a release needs a summary");
  if (database.get("SELECT 1 FROM mail WHERE run_id = ? AND pending = 1", runId)) {
    if (hasEnded(summary.status)) consume(database, "run_id = ? AND pending = 1", runId);
    else if (!release.despiteMail) return { ok: true, released: false };
  }
  database.run(
    "UPDATE runs SET owner = NULL, lease_until = NULL, status = ?, wake_at = ?, result = ? WHERE serial = ?",
    summary.status,
    release.wakeAtMs,
    release.result ?? null,
    serial,
  );
  return { ok: true, released: true };
}

function consume(database: Database, test: string, value: string | number): void {
  database.run(`DELETE FROM mail WHERE ${test} AND key IS NULL`, value);
  database.run(`UPDATE mail SET pending = 0 WHERE ${test}`, value);
}

/** Two at a time where it can, since a step has two and each call into SQLite costs as much as a row. */
function insertEntries(database: Database, runId: string, serial: number, from: number, entries: StoredEntry[]): void {
  const packing = new Packing(runId);
  for (let at = 0; at < entries.length; at += 2) {
    const [first, second, position] = [entries[at] as StoredEntry, entries[at + 1], from + at];
    const row = [serial, position, first.hash, packing.pack(first.text, position)];
    if (second) row.push(second.hash, packing.pack(second.text, position + 1));
    database.runUnchecked(second ? INSERT_TWO : INSERT_ONE, row);
  }
}

function create(database: Database, change: Create, nowMs: number): Receipt {
  if (!insertRun(database, change.run, change.lease, nowMs)) return refused("exists");
  writeExtras(database, change);
  return { ok: true, run: findRun(database, nowMs, change.run.id) };
}

function insertRun(database: Database, run: NewRun, lease?: Lease, nowMs = 0): boolean {
  const inserted = database.run(
    `INSERT INTO runs (id, kind, vocabulary, parent_id, root_id, queue, queue_key, created_at, updated_at, wake_at,
       length, head, epoch, owner, lease_until, owned_from, status, name, definition, key, route, tokens, cost_usd,
       request_ids, labels, detail, result)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING`,
    ...[run.id, run.kind, run.vocabulary, run.parentId, run.rootId, run.queue, run.queueKey, run.createdAtMs],
    ...[run.updatedAtMs ?? run.createdAtMs, lease ? null : run.wakeAtMs],
    ...[run.entries.length, run.entries.at(-1)?.hash ?? ""],
    ...(lease ? [1, lease.owner, nowMs + lease.leaseMs] : [0, null, null]),
    ...[run.entries.length, lease ? "running" : run.status, run.name, run.definition, run.key, run.route],
    ...[run.tokens, run.costUsd, JSON.stringify(run.requestIds), JSON.stringify(run.labels), run.detail],
    run.result ?? null,
  );
  if (inserted === 0) return false;
  const serial = Number(database.value("SELECT last_insert_rowid()"));
  insertEntries(database, run.id, serial, 0, run.entries);
  for (const label of Object.entries(run.labels)) database.run("INSERT INTO labels VALUES (?, ?, ?)", ...label, serial);
  return true;
}

function acquire(database: Database, change: Acquire, nowMs: number): Receipt {
  const run = findRun(database, nowMs, change.runId);
  if (run === undefined) return refused("missing");
  const refusal = refuseAcquire(run, change) ?? (isFull(database, run, change) ? "full" : undefined);
  if (refusal) return refused(refusal);
  const { owner, leaseMs } = change.lease;
  database.run(
    `UPDATE runs SET epoch = epoch + 1, owner = ?, lease_until = ?, owned_from = length, status = 'running', wake_at = NULL
     WHERE serial = ?`,
    owner,
    nowMs + leaseMs,
    run.serial,
  );
  writeExtras(database, change);
  const taken = { epoch: run.epoch + 1, owner, leaseLapsed: false, ownedFrom: run.length, wakeAtMs: null };
  return {
    ok: true,
    run: { ...run, ...taken, status: "running" },
    ...(run.owner !== null && { displaced: { owner: run.owner, ownedFrom: run.ownedFrom } }),
  };
}

function isFull(database: Database, run: RunRow, { limits }: Acquire): boolean {
  if (limits === undefined) return false;
  const others = database.get<{ inQueue: number; withKey: number }>(
    `SELECT count(*) AS inQueue, count(*) FILTER (WHERE queue_key = ?) AS withKey
     FROM runs WHERE owner IS NOT NULL AND queue = ? AND serial <> ?`,
    run.queueKey,
    run.queue,
    run.serial,
  ) ?? { inQueue: 0, withKey: 0 };
  return others.inQueue >= (limits.concurrency ?? Infinity) || others.withKey >= (limits.perKey ?? Infinity);
}

function post(database: Database, change: Post, nowMs: number): Receipt {
  const { mail, answers } = change;
  const winner = database.get<StoredMail>(
    "SELECT id, key, body FROM mail WHERE run_id = ? AND key = ?",
    mail.runId,
    mail.key,
  );
  if (winner) return { ok: false, refusal: "duplicate", winner: { ...winner } };
  const run = findRun(database, nowMs, mail.runId);
  if (run === undefined) return refused("missing");
  const refusal = refusePost(run, change);
  if (refusal) return refused(refusal);
  if (answers !== undefined) {
    const open = run.requestIds.filter((id) => id !== answers);
    database.run("UPDATE runs SET request_ids = ? WHERE serial = ?", JSON.stringify(open), run.serial);
  }
  send(database, mail);
  writeExtras(database, change);
  return STORED;
}

function send(database: Database, { runId, key, body }: NewMail): void {
  const status = database.value<Status>("SELECT status FROM runs WHERE id = ?", runId);
  if (status === undefined || hasEnded(status)) return;
  const sent = database.run(
    "INSERT OR IGNORE INTO mail (run_id, key, pending, body) VALUES (?, ?, 1, ?)",
    runId,
    key,
    body,
  );
  if (sent > 0 && status !== "running")
    database.run("UPDATE runs SET status = 'queued', wake_at = 0 WHERE id = ?", runId);
}

function writeExtras(database: Database, extras: Extras): void {
  for (const run of extras.create ?? []) insertRun(database, run);
  for (const mail of extras.send ?? []) send(database, mail);
  for (const { key, value, runId = null } of extras.records ?? []) {
    if (value === null) database.run("DELETE FROM records WHERE key = ?", key);
    else {
      database.run(
        `INSERT INTO records VALUES (?, 1, ?, ?)
         ON CONFLICT (key) DO UPDATE SET version = version + 1, run_id = excluded.run_id, value = excluded.value`,
        key,
        runId,
        value,
      );
    }
  }
  for (const { hash, bytes, runId } of extras.blobs ?? []) {
    // An empty array would bind as NULL.
    database.run("INSERT OR IGNORE INTO blobs VALUES (?, coalesce(?, x''))", hash, bytes);
    database.run("INSERT OR IGNORE INTO blob_holders VALUES (?, ?)", runId, hash);
  }
}
