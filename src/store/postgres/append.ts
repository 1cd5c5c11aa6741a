import type { Append, Change, Receipt } from "../changes.ts";
import { summaryColumns } from "./columns.ts";
import type { Database } from "./database.ts";
import { toStoredJson } from "./text.ts";

export function isPlainAppend(change: Change): change is Append {
  if (change.type !== "append" || change.release) return false;
  return !(change.create?.length || change.send?.length || change.records?.length || change.blobs?.length);
}

/** The hot path: a whole batch in one prepared statement, which is its own transaction. */
export async function appendAll(database: Database, changes: Append[]): Promise<Receipt[]> {
  // Every transaction locks runs in the order of their serials, so that no two wait for each other.
  const appends = changes.map((change, index) => ({ change, index })).sort((a, b) => a.change.serial - b.change.serial);
  const column = (read: (change: Append) => unknown): unknown[] => appends.map(({ change }) => read(change));
  const entries = appends.flatMap(({ change }) => change.entries);
  const [answer] = await database.prepared<{ stored: string }>(
    "SELECT keelson.append($1, $2, $3, $4, $5, $6, $7, $8) AS stored",
    column((change) => change.serial),
    column((change) => change.epoch),
    column((change) => change.from),
    column((change) => change.entries.length),
    column((change) => change.atMs),
    column(note),
    entries.map((entry) => entry.hash),
    entries.map((entry) => entry.text),
  );
  const receipts = new Array<Receipt>(changes.length);
  appends.forEach(({ index }, at) => {
    receipts[index] = answer?.stored[at] === "y" ? { ok: true } : { ok: false, refusal: "fenced" };
  });
  return receipts;
}

function note({ summary, consume }: Append): string | null {
  if (!summary && !consume?.length) return null;
  return toStoredJson({ summary: summary && summaryColumns(summary), consume: consume?.length ? consume : undefined });
}
