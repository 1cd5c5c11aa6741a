import type { NewBlob } from "../rows.ts";
import { entryColumns, labelDigests, summaryColumns } from "./columns.ts";
import { lockKey, type Session } from "./database.ts";
import type { Draft, DraftRun } from "./draft.ts";
import { toStoredJson } from "./text.ts";

/** Writers share it; the collection of unheld blobs has it alone, so it cannot take one that is gaining a holder. */
export const BLOB_LOCK = lockKey("'blobs'");

/** One statement for each kind of thing that the batch has changed. New keys go in sorted, like locks. */
export async function saveDraft(session: Session, draft: Draft): Promise<void> {
  await saveRuns(session, draft);
  await saveMail(session, draft);
  await saveRecords(session, draft);
  await saveBlobs(session, draft.blobs);
}

async function saveRuns(session: Session, draft: Draft): Promise<void> {
  const runs = [...draft.runs.values()];
  const added = runs.filter(({ state }) => state === "new");
  const changed = runs.filter(({ state }) => state === "changed");
  if (added.length + changed.length === 0) return;
  const labels = added.flatMap(({ row }) => labelDigests(row.labels).map((digest) => ({ digest, run: row.serial })));
  await session.prepared(
    `WITH added AS (
       INSERT INTO keelson.runs SELECT * FROM json_populate_recordset(NULL::keelson.runs, $1) ORDER BY id
     ), changed AS (
       UPDATE keelson.runs AS r SET updated_at = c.updated_at, wake_at = c.wake_at, lease_until = c.lease_until,
         length = c.length, head = c.head, epoch = c.epoch, owner = c.owner, owned_from = c.owned_from,
         status = c.status, name = c.name, definition = c.definition, key = c.key, route = c.route,
         request_ids = c.request_ids, tokens = c.tokens, cost_usd = c.cost_usd, detail = coalesce(c.detail, r.detail),
         result = CASE WHEN c.serial = ANY ($3) THEN c.result ELSE r.result END
       FROM json_populate_recordset(NULL::keelson.runs, $2) AS c WHERE r.serial = c.serial
     ), labelled AS (
       INSERT INTO keelson.labels SELECT * FROM json_populate_recordset(NULL::keelson.labels, $4)
     )
     INSERT INTO keelson.entries SELECT run, position, decode(hash, 'hex'), coalesce(text, '')
     FROM unnest($5::bigint[], $6::integer[], string_to_array($7, chr(1)), string_to_array($8, chr(1)))
       AS e (run, position, hash, text)`,
    toStoredJson(added.map((run) => Object.assign(changingColumns(run), fixedColumns(run)))),
    toStoredJson(changed.map(changingColumns)),
    changed.filter(({ result }) => result !== undefined).map(({ row }) => row.serial),
    JSON.stringify(labels),
    ...entryColumns(draft.entries),
  );
}

function fixedColumns({ row }: DraftRun): object {
  const { id, kind, vocabulary, queue, parentId: parent_id, rootId: root_id, queueKey: queue_key } = row;
  const labels = JSON.stringify(row.labels);
  return { id, kind, vocabulary, parent_id, root_id, queue, queue_key, labels, created_at: row.createdAtMs };
}

function changingColumns({ row, before, leaseUntilMs: lease_until, result }: DraftRun): object {
  const { serial, length, head, epoch, owner, status } = row;
  const { updatedAtMs: updated_at, wakeAtMs: wake_at, ownedFrom: owned_from } = row;
  const standing = { serial, length, head, epoch, owner, status, result, updated_at, wake_at, lease_until, owned_from };
  return Object.assign(standing, summaryColumns(row), { detail: row.detail === before?.detail ? null : row.detail });
}

async function saveMail(session: Session, { sent, consumed }: Draft): Promise<void> {
  if (sent.length + consumed.size === 0) return;
  const kept = sent.map((mail) => ({ ...mail, pending: !consumed.has(mail.id) }));
  await session.prepared(
    `WITH dropped AS (DELETE FROM keelson.mail WHERE id = ANY ($1) AND key IS NULL),
       decided AS (UPDATE keelson.mail SET pending = false WHERE id = ANY ($1) AND key IS NOT NULL)
     INSERT INTO keelson.mail SELECT * FROM json_populate_recordset(NULL::keelson.mail, $2)
     WHERE pending OR key IS NOT NULL`,
    [...consumed],
    toStoredJson(kept),
  );
}

async function saveRecords(session: Session, draft: Draft): Promise<void> {
  const writes = [...draft.records].flatMap(([key, { version, existed, written }]) =>
    written ? [{ key, version, existed, value: written.value, run_id: written.runId }] : [],
  );
  if (writes.length === 0) return;
  const matches = "w.existed AND left(r.key, 500) = left(w.key, 500) AND r.key = w.key";
  await session.prepared(
    `WITH w AS (
       SELECT * FROM json_to_recordset($1) AS w (key text, version bigint, existed boolean, value text, run_id text)
     ), dropped AS (
       DELETE FROM keelson.records AS r USING w WHERE ${matches} AND w.value IS NULL
     ), changed AS (
       UPDATE keelson.records AS r SET version = w.version, run_id = w.run_id, value = w.value
       FROM w WHERE ${matches} AND w.value IS NOT NULL
     )
     INSERT INTO keelson.records SELECT key, version, run_id, value FROM w
     WHERE NOT existed AND value IS NOT NULL ORDER BY key`,
    toStoredJson(writes),
  );
}

async function saveBlobs(session: Session, blobs: NewBlob[]): Promise<void> {
  if (blobs.length === 0) return;
  const distinct = [...new Map(blobs.map(({ hash, bytes }) => [hash, bytes]))];
  await session.prepared(`SELECT pg_advisory_xact_lock_shared(${BLOB_LOCK})`);
  // The bytes travel as one binary parameter: in an array they would be spelt out in hex.
  await session.prepared(
    `WITH held AS (
       INSERT INTO keelson.blob_holders SELECT * FROM unnest($1::text[], $2::text[]) ORDER BY 1, 2 ON CONFLICT DO NOTHING
     )
     INSERT INTO keelson.blobs SELECT hash, substring($5::bytea FROM (through - size + 1)::integer FOR size) FROM (
       SELECT hash, size, sum(size) OVER (ORDER BY place) AS through
       FROM unnest($3::text[], $4::integer[]) WITH ORDINALITY AS b (hash, size, place)
     ) AS b ORDER BY hash ON CONFLICT DO NOTHING`,
    blobs.map((blob) => blob.runId),
    blobs.map((blob) => blob.hash),
    distinct.map(([hash]) => hash),
    distinct.map(([, bytes]) => bytes.length),
    Buffer.concat(distinct.map(([, bytes]) => bytes)),
  );
}
