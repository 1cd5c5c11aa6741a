import type { Change } from "../changes.ts";
import type { NewMail, NewRun, StoredMail } from "../rows.ts";
import { RUN_COLUMNS, type SelectedRun, toRunRow } from "./columns.ts";
import { lockKey, NOW_MS, type Session } from "./database.ts";
import type { Draft } from "./draft.ts";

/**
 * Locks and reads what the changes depend on. All transactions lock in one order, so none waits for one that waits
 * for it: runs by serial, queues by name, records by key. What does not exist cannot be locked; two transactions that
 * insert it collide on a unique index, and the loser starts again.
 */
export async function loadDraft(session: Session, changes: Change[]): Promise<Draft> {
  const newRuns = changes.flatMap(runsCreatedBy);
  const mail = changes.flatMap(mailSentBy);
  const named = changes.flatMap((change) => ("runId" in change ? [change.runId] : []));
  const draft = emptyDraft();
  await lockRuns(session, draft, [...named, ...newRuns.map((run) => run.id), ...mail.map(({ runId }) => runId)]);
  await lockQueues(session, draft, changes, newRuns);
  await lockRecords(session, draft, changes);
  // Mail is read only now. Senders and owners both hold the run's lock, so no release can miss a piece of it.
  await readMailAndNumbers(session, draft, { changes, mail, runs: newRuns.length });
  return draft;
}

function runsCreatedBy(change: Change): NewRun[] {
  return [...(change.type === "create" ? [change.run] : []), ...(change.create ?? [])];
}

function mailSentBy(change: Change): NewMail[] {
  return [...(change.type === "post" ? [change.mail] : []), ...(change.send ?? [])];
}

function emptyDraft(): Draft {
  const loaded = { nowMs: 0, runs: new Map(), records: new Map(), occupants: [], serials: [], mailIds: [] };
  return { ...loaded, entries: [], sent: [], consumed: new Set(), blobs: [] };
}

async function lockRuns(session: Session, draft: Draft, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  const rows = await session.prepared<SelectedRun & { leaseUntilMs: number | null }>(
    `SELECT ${RUN_COLUMNS}, lease_until AS "leaseUntilMs" FROM keelson.runs WHERE id = ANY ($1)
     ORDER BY serial + 0 FOR UPDATE`,
    ids,
  );
  for (const { leaseUntilMs, ...selected } of rows) {
    const row = toRunRow(selected);
    const mail = { pendingMail: new Set<number>(), keyedMail: new Map() };
    draft.runs.set(row.id, { row, before: row, leaseUntilMs, state: "unchanged", ...mail });
  }
}

async function lockQueues(session: Session, draft: Draft, changes: Change[], newRuns: NewRun[]): Promise<void> {
  const limited = new Set(changes.map((change) => change.type === "acquire" && change.limits && change.runId));
  const runs = [...[...draft.runs.values()].map(({ row }) => row), ...newRuns];
  const queues = [...new Set(runs.flatMap(({ id, queue }) => (limited.has(id) && queue !== null ? [queue] : [])))];
  if (queues.length === 0) return;
  await session.prepared(
    `SELECT pg_advisory_xact_lock(${lockKey("'queue ' || queue")}) FROM unnest($1::text[]) AS queue`,
    queues.sort(),
  );
  draft.occupants = await session.prepared(
    `SELECT queue, queue_key AS "queueKey" FROM keelson.runs WHERE owner IS NOT NULL AND queue = ANY ($1) AND id <> ALL ($2)`,
    queues,
    [...draft.runs.keys()],
  );
}

async function lockRecords(session: Session, draft: Draft, changes: Change[]): Promise<void> {
  const keys = [...new Set(changes.flatMap((change) => change.records ?? []).map(({ key }) => key))].sort();
  if (keys.length === 0) return;
  const found = await session.prepared<{ place: number; version: number }>(
    `SELECT place, version FROM unnest($1::text[]) WITH ORDINALITY AS wanted (key, place), LATERAL (
       SELECT version FROM keelson.records WHERE left(key, 500) = left(wanted.key, 500) AND key = wanted.key FOR UPDATE
     ) AS record`,
    keys,
  );
  for (const { place, version } of found) draft.records.set(String(keys[place - 1]), { version, existed: true });
}

type Found = { what: "now" | "serial" | "mailId" | "pending" | "keyed"; number: number; place: number; body: string };

async function readMailAndNumbers(
  session: Session,
  draft: Draft,
  batch: { changes: Change[]; mail: NewMail[]; runs: number },
): Promise<void> {
  const leaving = batch.changes.flatMap((change) => (change.type === "append" && change.release ? [change] : []));
  const keyed = batch.mail.filter(({ runId, key }) => key !== null && draft.runs.has(runId));
  const found = await session.prepared<Found>(
    `SELECT 'now' AS what, ${NOW_MS} AS number, 0::bigint AS place, '' AS body
     UNION ALL SELECT 'serial', nextval('keelson.serials'), 0, '' FROM generate_series(1, $1)
     UNION ALL SELECT 'mailId', nextval('keelson.mail_ids'), 0, '' FROM generate_series(1, $2)
     UNION ALL SELECT 'pending', id, place, '' FROM unnest($3::bigint[]) WITH ORDINALITY AS leaving (run, place),
       LATERAL (SELECT id FROM keelson.mail WHERE run = leaving.run AND pending OFFSET 0) AS mail
     UNION ALL SELECT 'keyed', id, place, body
       FROM unnest($4::bigint[], $5::text[]) WITH ORDINALITY AS wanted (run, key, place), LATERAL (
         SELECT id, body FROM keelson.mail
         WHERE run = wanted.run AND left(key, 500) = left(wanted.key, 500) AND key = wanted.key LIMIT 1
       ) AS mail`,
    batch.runs,
    batch.mail.length,
    leaving.map(({ serial }) => serial),
    keyed.map(({ runId }) => draft.runs.get(runId)?.row.serial),
    keyed.map(({ key }) => key),
  );
  for (const { what, number, place, body } of found) {
    if (what === "now") draft.nowMs = number;
    else if (what === "serial") draft.serials.push(number);
    else if (what === "mailId") draft.mailIds.push(number);
    else if (what === "pending") draft.runs.get(String(leaving[place - 1]?.runId))?.pendingMail.add(number);
    else rememberKey(draft, keyed[place - 1] as NewMail, { id: number, body });
  }
  for (const numbers of [draft.serials, draft.mailIds]) numbers.sort((a, b) => b - a);
}

function rememberKey(draft: Draft, { runId, key }: NewMail, winner: Omit<StoredMail, "key">): void {
  draft.runs.get(runId)?.keyedMail.set(String(key), { ...winner, key });
}
