import type { Append } from "../changes.ts";
import type { StoredEntry } from "../rows.ts";
import type { Database, Parameter } from "./database.ts";
import { type PackedRow, Packing } from "./packing.ts";

// A plain step writes its entries and leaves its run's row alone, which saves a third of the commit. So while a run
// has an owner its row may lag, and these say where the log really stands. Releasing the run brings the row up to date.

function latest(column: string, ofEntries: string): string {
  const later = `SELECT ${ofEntries} FROM entries WHERE run = serial AND until > length ORDER BY until DESC, rowid DESC LIMIT 1`;
  return `iif(owner IS NULL, ${column}, coalesce((${later}), ${column}))`;
}

export const LENGTH = latest("length", "until");
export const HEAD = latest("head", "lower(hex(substr(hashes, -32)))");
export const UPDATED_AT = latest("updated_at", "at");
/** Takes a serial, an epoch and a length. */
export const FENCE = `serial = ? AND epoch = ? AND owner IS NOT NULL AND ${LENGTH} = ?`;

const INSERT = "INSERT INTO entries VALUES (?, ?, ?, unhex(?), ?)";
// Where the fence does not hold the run is NULL, which the table refuses.
const INSERT_FENCED = `INSERT OR IGNORE INTO entries VALUES ((SELECT serial FROM runs WHERE ${FENCE}), ?, ?, unhex(?), ?)`;

type Stretch = Pick<Append, "runId" | "serial" | "from" | "entries" | "atMs">;

export function insertEntries(database: Database, { runId, serial, from, entries, atMs }: Stretch): void {
  for (const { until, hashes, texts } of new Packing(runId).pack(entries, from)) {
    database.runUnchecked(INSERT, [serial, until, atMs, hashes, texts]);
  }
}

/** For an append that has entries. False, with nothing stored, when it is fenced. */
export function insertUnlessFenced(database: Database, { runId, serial, epoch, from, entries, atMs }: Append): boolean {
  return new Packing(runId).pack(entries, from).every(({ until, hashes, texts }, index) => {
    if (index > 0) return database.runUnchecked(INSERT, [serial, until, atMs, hashes, texts]) > 0;
    return database.runUnchecked(INSERT_FENCED, [serial, epoch, from, until, atMs, hashes, texts]) > 0;
  });
}

/** A call into SQLite costs as much as a row, so steps of this many runs go in together. */
export const GROUP_SIZE = 20;
const repeated = (row: string): string => Array(GROUP_SIZE).fill(row).join();
const COUNT_UNFENCED = `SELECT count(DISTINCT serial) FROM (VALUES ${repeated("(?, ?, ?)")})
  CROSS JOIN runs ON serial = column1 WHERE epoch = column2 AND owner IS NOT NULL AND ${LENGTH} = column3`;
// OR FAIL spares SQLite the means to undo the statement, since any error undoes the whole transaction.
const INSERT_GROUP = `INSERT OR FAIL INTO entries VALUES ${repeated("(?, ?, ?, unhex(?), ?)")}`;

/** For a full group of appends that have entries. False, with nothing stored, if any is fenced or two share a run. */
export function insertGroupUnlessFenced(database: Database, group: Append[]): boolean {
  const fences: number[] = [];
  for (const { serial, epoch, from } of group) fences.push(serial, epoch, from);
  if (database.value(COUNT_UNFENCED, ...fences) !== GROUP_SIZE) return false;
  const values: Parameter[] = [];
  for (const { runId, serial, from, entries, atMs } of group) {
    for (const { until, hashes, texts } of new Packing(runId).pack(entries, from))
      values.push(serial, until, atMs, hashes, texts);
  }
  let at = 0;
  for (const size = 5 * GROUP_SIZE; at + size <= values.length; at += size)
    database.runUnchecked(INSERT_GROUP, values.slice(at, at + size));
  for (; at < values.length; at += 5) database.runUnchecked(INSERT, values.slice(at, at + 5));
  return true;
}

/** The first row may begin before `from`, and the last may go on past the limit. */
export function findEntries(database: Database, runId: string, from: number, limit: number): StoredEntry[] {
  const rows = database.all<PackedRow>(
    `SELECT until, lower(hex(hashes)) AS hashes, texts FROM runs CROSS JOIN entries ON run = serial
     WHERE id = +?1 AND until > +?2
       AND until <= coalesce((SELECT min(until) FROM entries WHERE run = serial AND until >= ?2 + ?3), ?2 + ?3)
     ORDER BY until, entries.rowid`,
    runId,
    from,
    limit,
  );
  return new Packing(runId).unpack(rows, from).slice(0, limit);
}
