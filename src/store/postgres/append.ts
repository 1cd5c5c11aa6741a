import type { Append, Change, Receipt } from "../changes.ts";
import { entryColumns, summaryColumns } from "./columns.ts";
import type { Database } from "./database.ts";
import { toStored, toStoredJson, toStoredList } from "./text.ts";

/** A larger batch goes in parts, on several connections, so that it gets more than one of the server's cores. */
const APPENDS_PER_PART = 100;
const MOST_PARTS = 4;

/** Appends that carry nothing along, and no two of them to one run. */
export function arePlainAppends(changes: Change[]): changes is Append[] {
  if (!changes.every(isPlainAppend)) return false;
  return changes.length === 1 || new Set(changes.map(({ serial }) => serial)).size === changes.length;
}

function isPlainAppend(change: Change): change is Append {
  if (change.type !== "append" || change.release || change.lease) return false;
  return !(change.create?.length || change.send?.length || change.records?.length || change.blobs?.length);
}

const SYNCED = `(current_setting('synchronous_commit') <> 'off' OR set_config('synchronous_commit', 'on', true) = 'on')`;

/**
 * One step of a run that is alone in its batch, by the number of entries. It costs half of what the function does,
 * partly because it returns no rows: the count of those that it inserts tells whether it was fenced.
 */
const LONE_STEP = new Map(
  [1, 2, 3, 4].map((count) => {
    const rows = Array.from({ length: count }, (_, at) => `(${at}, $${5 + 2 * at}::text, $${6 + 2 * at}::text)`);
    const sql = `WITH advanced AS (
        UPDATE keelson.runs SET length = $3 + ${count}, head = $${3 + 2 * count}, updated_at = $4
        WHERE serial = $1 AND epoch = $2 AND length = $3 AND coalesce(owner, '') <> '' AND ${SYNCED} RETURNING serial
      )
      INSERT INTO keelson.entries SELECT serial, $3 + place, decode(hash, 'hex'), text
      FROM advanced, (VALUES ${rows}) AS e (place, hash, text)`;
    return [count, sql];
  }),
);

const receipt = (isStored: boolean): Receipt => (isStored ? { ok: true } : { ok: false, refusal: "fenced" });

/** The hot path: one prepared statement, which is its own transaction. */
export async function appendAll(database: Database, changes: Append[]): Promise<Receipt[]> {
  const lone = changes.length === 1 ? changes[0] : undefined;
  const sql = lone && !hasNote(lone) && LONE_STEP.get(lone.entries.length);
  if (lone && sql) {
    const values = [`${lone.serial}`, `${lone.epoch}`, `${lone.from}`, `${lone.atMs}`];
    for (const { hash, text } of lone.entries) values.push(hash, toStored(text));
    return [receipt((await database.count(sql, values)) > 0)];
  }
  // Every transaction locks runs in the order of their serials, so that no two wait for each other.
  const sorted = changes.toSorted((a, b) => a.serial - b.serial);
  const size = Math.max(APPENDS_PER_PART, Math.ceil(sorted.length / MOST_PARTS));
  const parts: Promise<number[]>[] = [];
  for (let at = 0; at < sorted.length; at += size) parts.push(appendPart(database, sorted.slice(at, at + size)));
  const stored = new Set((await Promise.all(parts)).flat());
  return changes.map(({ serial }) => receipt(stored.has(serial)));
}

function hasNote({ summary, consume }: Append): boolean {
  return Boolean(summary || consume?.length);
}

async function appendPart(database: Database, appends: Append[]): Promise<number[]> {
  const notes = appends
    .filter(hasNote)
    .map(({ serial, summary, consume }) => ({ run: serial, summary: summary && summaryColumns(summary), consume }));
  const [answer] = await database.prepared<{ stored: string }>(
    "SELECT keelson.append($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) AS stored",
    appends.map(({ serial }) => serial),
    appends.map(({ epoch }) => epoch),
    appends.map(({ from }) => from),
    appends.map(({ from, entries }) => from + entries.length),
    appends.map(({ atMs }) => atMs),
    toStoredList(appends.map(({ entries }) => entries.at(-1)?.hash ?? "")),
    ...entryColumns(appends),
    notes.length > 0 ? toStoredJson(notes) : null,
  );
  return JSON.parse(String(answer?.stored));
}
