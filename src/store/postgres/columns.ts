import { hash } from "node:crypto";
import type { Append } from "../changes.ts";
import type { RunRow, StoredSummary } from "../rows.ts";
import { NOW_MS } from "./database.ts";
import { toStoredList } from "./text.ts";

export const RUN_COLUMNS = `serial, id, kind, vocabulary, parent_id AS "parentId", root_id AS "rootId", queue,
  queue_key AS "queueKey", labels, created_at AS "createdAtMs", updated_at AS "updatedAtMs", wake_at AS "wakeAtMs",
  length, head, epoch, owner, owned_from AS "ownedFrom", coalesce(lease_until <= ${NOW_MS}, false) AS "leaseLapsed",
  status, name, definition, key, route, request_ids AS "requestIds", tokens, cost_usd AS "costUsd", detail`;

export type SelectedRun = Omit<RunRow, "labels" | "requestIds"> & { labels: string; requestIds: string };

export function toRunRow(selected: SelectedRun): RunRow {
  return { ...selected, labels: JSON.parse(selected.labels), requestIds: JSON.parse(selected.requestIds) };
}

/** All but the status, which an owned run does not take from its summary. */
export function summaryColumns(summary: StoredSummary): Record<string, unknown> {
  const { name, definition, key, route, tokens, detail } = summary;
  const request_ids = JSON.stringify(summary.requestIds);
  return { name, definition, key, route, request_ids, tokens, cost_usd: summary.costUsd, detail };
}

/** Labels are indexed by digest, which fits an index entry however long they are. */
export function labelDigests(labels: Record<string, string>): string[] {
  return Object.entries(labels).map((label) => hash("sha256", JSON.stringify(label), "base64").slice(0, 22));
}

/** The entries of many appends as four parameters: runs, positions, hashes and texts. */
export function entryColumns(appends: Pick<Append, "serial" | "from" | "entries">[]): unknown[] {
  const [runs, positions, hashes, texts]: [number[], number[], string[], string[]] = [[], [], [], []];
  for (const { serial, from, entries } of appends) {
    entries.forEach(({ hash, text }, index) => {
      runs.push(serial);
      positions.push(from + index);
      hashes.push(hash);
      texts.push(text);
    });
  }
  return [runs, positions, toStoredList(hashes), toStoredList(texts)];
}
