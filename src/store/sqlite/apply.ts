import { assert } from "../../log/errors.ts";
import type { Acquire, Append, Change, Create, Extras, Lease, Post, Receipt, Refusal } from "../changes.ts";
import { refuseAcquire, refusePost } from "../conditions.ts";
import { newRow } from "../new-row.ts";
import type { NewBlob, NewMail, NewRun, RecordWrite, RunRow, Status, StoredMail, StoredSummary } from "../rows.ts";
import { hasEnded } from "../rows.ts";
import type { Database } from "./database.ts";
import { EntryWriter } from "./entries.ts";
import { findRun } from "./queries.ts";

/** What the changes of one transaction share. */
interface Transaction {
  database: Database;
  entries: EntryWriter;
  nowMs: number;
}

const FENCE = "run = ? AND tails.epoch = ? AND tails.length = ?";
const SUMMARY = "definition = ?, key = ?, route = ?, request_ids = ?, tokens = ?, cost_usd = ?, detail = ?";
const RELEASE =
  "length = ?, head = ?, updated_at = ?, owner = NULL, lease_until = NULL, status = ?, wake_at = ?, result = ?";
const HAS_MAIL = "EXISTS (SELECT 1 FROM mail WHERE run_id = runs.id AND pending = 1)";
const SQL = {
  advance: `UPDATE tails SET length = ?, head = coalesce(unhex(?), head), updated_at = ? WHERE ${FENCE}`,
  look: `SELECT name, lower(hex(tails.head)) AS head, ${HAS_MAIL} AS hasMail FROM tails CROSS JOIN runs ON serial = run WHERE ${FENCE}`,
  hasMail: `SELECT ${HAS_MAIL} FROM runs WHERE serial = ?`,
  summarize: `UPDATE runs SET ${SUMMARY} WHERE serial = ?`,
  release: `UPDATE runs SET ${SUMMARY}, ${RELEASE} WHERE serial = ?`,
};
const STORED: Receipt = { ok: true };
const refused = (refusal: Refusal): Receipt => ({ ok: false, refusal });

/** Applies changes inside a transaction. */
export function applyAll(database: Database, changes: Change[], nowMs: number): Receipt[] {
  const transaction = { database, entries: new EntryWriter(database), nowMs };
  const receipts = changes.map((change) => apply(transaction, change));
  transaction.entries.flush();
  return receipts;
}

/** Every condition is tested before the first write, so none is undone. */
function apply(transaction: Transaction, change: Change): Receipt {
  if (change.records?.some((write) => isStale(transaction.database, write))) return refused("conflict");
  switch (change.type) {
    case "append":
      return change.summary ? appendWithSummary(transaction, change, change.summary) : append(transaction, change);
    case "create":
      return create(transaction, change);
    case "acquire":
      return acquire(transaction, change);
    case "post":
      return post(transaction, change);
    case "write":
      writeExtras(transaction, change);
      return STORED;
  }
}

function isStale(database: Database, { key, ifVersion }: RecordWrite): boolean {
  return (
    ifVersion !== undefined && ifVersion !== (database.value("SELECT version FROM records WHERE key = ?", key) ?? 0)
  );
}

function append(transaction: Transaction, change: Append): Receipt {
  assert(!change.release, "a release needs a summary");
  if (!advance(transaction.database, change)) return refused("fenced");
  const born = writeContents(transaction, change);
  return born ? { ok: true, born } : STORED;
}

function advance(database: Database, { serial, epoch, from, entries, atMs }: Append): boolean {
  const head = entries.at(-1)?.hash ?? null;
  return database.runUnchecked(SQL.advance, [from + entries.length, head, atMs, serial, epoch, from]) > 0;
}

/** The run's row is written last, and once: each write of it also rewrites its place in several indexes. */
function appendWithSummary(transaction: Transaction, change: Append, summary: StoredSummary): Receipt {
  const { database } = transaction;
  const { runId, serial, from, entries, release } = change;
  const before = database.get<{ name: string; head: string; hasMail: number }>(SQL.look, serial, change.epoch, from);
  if (before === undefined) return refused("fenced");
  const born = writeContents(transaction, change);
  const receipt: Receipt = born ? { ok: true, born } : { ok: true };
  if (release) {
    const mayHaveMail = before.hasMail || change.send?.some((mail) => mail.runId === runId);
    const hasMail = mayHaveMail && database.value(SQL.hasMail, serial);
    if (hasMail && hasEnded(summary.status)) consumeAll(database, runId);
    receipt.released = !hasMail || hasEnded(summary.status) || release.despiteMail === true;
  }
  if (summary.name !== before.name) database.run("UPDATE runs SET name = ? WHERE serial = ?", summary.name, serial);
  const { definition, key, route, requestIds, tokens, costUsd, detail } = summary;
  const columns = [definition, key, route, JSON.stringify(requestIds), tokens, costUsd, detail];
  if (release && receipt.released) {
    const end = [from + entries.length, entries.at(-1)?.hash ?? before.head, change.atMs];
    database.run(SQL.release, ...columns, ...end, summary.status, release.wakeAtMs, release.result ?? null, serial);
    database.run("DELETE FROM tails WHERE run = ?", serial);
  } else {
    database.run(SQL.summarize, ...columns, serial);
    advance(database, change);
  }
  return receipt;
}

/** All that an append stores beside its run's own rows. With a lease, it returns the runs that were born owned. */
function writeContents(transaction: Transaction, change: Append): RunRow[] | undefined {
  transaction.entries.add(change.runId, change.serial, change.from, change.entries);
  if (change.consume) for (const id of change.consume) consume(transaction.database, id);
  const born = writeExtras(transaction, change, change.lease);
  return change.lease && (born ?? []);
}

function consume(database: Database, id: number): void {
  if (database.run("DELETE FROM mail WHERE id = ? AND key IS NULL", id) > 0) return;
  database.run("UPDATE mail SET pending = 0 WHERE id = ?", id);
}

function consumeAll(database: Database, runId: string): void {
  database.run("DELETE FROM mail WHERE run_id = ? AND pending = 1 AND key IS NULL", runId);
  database.run("UPDATE mail SET pending = 0 WHERE run_id = ? AND pending = 1", runId);
}

function create(transaction: Transaction, change: Create): Receipt {
  const { database, nowMs } = transaction;
  const run = insertRun(transaction, change.run, change.lease);
  if (run === undefined) return refused("exists");
  writeExtras(transaction, change);
  return { ok: true, run: change.send ? findRun(database, nowMs, run.id) : run };
}

function insertRun({ database, entries, nowMs }: Transaction, run: NewRun, lease?: Lease): RunRow | undefined {
  const row = newRow(run, 0, lease);
  // biome-ignore format: laid out like the columns
  const serial = database.insert(
    `INSERT INTO runs (
       id, kind, vocabulary, parent_id, root_id, queue, queue_key,
       created_at, updated_at, wake_at, length, head, owned_from,
       epoch, owner, lease_until,
       status, name, definition, key, route, tokens, cost_usd,
       request_ids, labels, detail, result
     ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING`,
    row.id, row.kind, row.vocabulary, row.parentId, row.rootId, row.queue, row.queueKey,
    row.createdAtMs, row.updatedAtMs, row.wakeAtMs, row.length, row.head, row.ownedFrom,
    row.epoch, row.owner, lease ? nowMs + lease.leaseMs : null,
    row.status, row.name, row.definition, row.key, row.route, row.tokens, row.costUsd,
    JSON.stringify(row.requestIds), JSON.stringify(row.labels), row.detail, run.result ?? null,
  );
  if (serial === undefined) return undefined;
  row.serial = serial;
  entries.add(run.id, serial, 0, run.entries);
  if (lease) keepTail(database, row, row.epoch);
  for (const label of Object.entries(run.labels)) database.run("INSERT INTO labels VALUES (?, ?, ?)", ...label, serial);
  return row;
}

function keepTail(database: Database, { serial, length, head, updatedAtMs }: RunRow, epoch: number): void {
  database.runUnchecked("REPLACE INTO tails VALUES (?, ?, ?, unhex(?), ?)", [serial, epoch, length, head, updatedAtMs]);
}

function acquire(transaction: Transaction, change: Acquire): Receipt {
  const { database, nowMs } = transaction;
  const run = findRun(database, nowMs, change.runId);
  if (run === undefined) return refused("missing");
  const refusal = refuseAcquire(run, change) ?? (isFull(database, run, change) ? "full" : undefined);
  if (refusal) return refused(refusal);
  const { owner, leaseMs } = change.lease;
  database.run(
    `UPDATE runs SET epoch = epoch + 1, owner = ?, lease_until = ?, owned_from = ?, status = 'running', wake_at = NULL
     WHERE serial = ?`,
    owner,
    nowMs + leaseMs,
    run.length,
    run.serial,
  );
  keepTail(database, run, run.epoch + 1);
  writeExtras(transaction, change);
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

function post(transaction: Transaction, change: Post): Receipt {
  const { database, nowMs } = transaction;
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
  writeExtras(transaction, change);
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

/** Returns the runs that it created. */
function writeExtras(transaction: Transaction, extras: Extras, lease?: Lease): RunRow[] | undefined {
  const { database } = transaction;
  const created = extras.create?.flatMap((run) => insertRun(transaction, run, lease) ?? []);
  if (extras.send) for (const mail of extras.send) send(database, mail);
  if (extras.records) for (const record of extras.records) writeRecord(database, record);
  if (extras.blobs) for (const blob of extras.blobs) writeBlob(database, blob);
  return created;
}

function writeRecord(database: Database, { key, value, runId }: RecordWrite): void {
  if (value === null) database.run("DELETE FROM records WHERE key = ?", key);
  else {
    database.run(
      `INSERT INTO records VALUES (?, 1, ?, ?)
       ON CONFLICT (key) DO UPDATE SET version = version + 1, run_id = excluded.run_id, value = excluded.value`,
      key,
      runId ?? null,
      value,
    );
  }
}

function writeBlob(database: Database, { hash, bytes, runId }: NewBlob): void {
  // An empty array would bind as NULL.
  database.run("INSERT OR IGNORE INTO blobs VALUES (?, coalesce(?, x''))", hash, bytes);
  database.run("INSERT OR IGNORE INTO blob_holders VALUES (?, ?)", runId, hash);
}
