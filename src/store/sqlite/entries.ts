import type { StoredEntry } from "../rows.ts";
import type { Database } from "./database.ts";
import { type PackedRow, Packing } from "./packing.ts";

export function insertEntries(
  database: Database,
  runId: string,
  serial: number,
  from: number,
  entries: StoredEntry[],
): void {
  for (const { position, hashes, texts } of new Packing(runId).pack(entries, from)) {
    database.runUnchecked("INSERT INTO entries VALUES (?, ?, unhex(?), ?)", [serial, position, hashes, texts]);
  }
}

/** The first row may begin before `from`, and the last may go on past the limit. */
export function findEntries(database: Database, runId: string, from: number, limit: number): StoredEntry[] {
  const rows = database.all<PackedRow>(
    `SELECT position, lower(hex(hashes)) AS hashes, texts FROM runs CROSS JOIN entries ON run = serial
     WHERE id = ?1 AND position < ?2 + ?3
       AND position >= coalesce((SELECT max(position) FROM entries WHERE run = serial AND position <= ?2), 0)
     ORDER BY position`,
    runId,
    from,
    limit,
  );
  const packing = new Packing(runId);
  const skipped = Math.max(from - (rows[0]?.position ?? 0), 0);
  return rows.flatMap((row) => packing.unpack(row)).slice(skipped, skipped + limit);
}
