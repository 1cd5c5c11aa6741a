import type { StoredEntry } from "../rows.ts";
import type { Database, Parameter } from "./database.ts";
import { type PackedRow, Packing } from "./packing.ts";

const ROW = "(?, ?, unhex(?), ?)";
const COLUMNS = 4;
const GROUP_ROWS = 20;
// OR FAIL spares SQLite the means to undo the statement, since any error undoes the whole transaction.
const INSERT_GROUP = `INSERT OR FAIL INTO entries VALUES ${Array(GROUP_ROWS).fill(ROW).join()}`;
const INSERT_ONE = `INSERT INTO entries VALUES ${ROW}`;

/** Inserts the entries of one transaction, many rows at a time, since a call into SQLite costs as much as a row. */
export class EntryWriter {
  private readonly database: Database;
  private values: Parameter[] = [];

  constructor(database: Database) {
    this.database = database;
  }

  add(runId: string, serial: number, from: number, entries: StoredEntry[]): void {
    for (const { until, hashes, texts } of new Packing(runId).pack(entries, from)) {
      if (this.values.push(serial, until, hashes, texts) < GROUP_ROWS * COLUMNS) continue;
      this.database.runUnchecked(INSERT_GROUP, this.values);
      this.values = [];
    }
  }

  flush(): void {
    while (this.values.length > 0) this.database.runUnchecked(INSERT_ONE, this.values.splice(0, COLUMNS));
  }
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
