import type { RunRow, StoredRecord } from "../rows.ts";
import type { DueQuery, RunQuery } from "../store.ts";
import { labelDigests, RUN_COLUMNS, type SelectedRun, toRunRow } from "./columns.ts";
import type { Session } from "./database.ts";

export const SELECT_RECORD = `SELECT key, value, version, run_id AS "runId" FROM keelson.records`;

/** A statement in the making. `?` in a test stands for its value, and a test without a value is left out. */
class Conditions {
  readonly parameters: unknown[] = [];
  private readonly tests = ["true"];

  bind(value: unknown): string {
    return `$${this.parameters.push(value)}`;
  }

  add(test: string): void {
    this.tests.push(test);
  }

  addIfSet(test: string, value: unknown): void {
    if (value !== undefined) this.add(test.split("?").join(this.bind(value)));
  }

  toString(): string {
    return this.tests.join(" AND ");
  }
}

export async function findRuns(session: Session, query: RunQuery): Promise<RunRow[]> {
  const where = new Conditions();
  where.addIfSet("id = ANY (?)", query.ids);
  // Only an equality lets the index give the order as well.
  if (query.statuses?.length === 1) where.addIfSet("status = ?", query.statuses[0]);
  else where.addIfSet("status = ANY (?)", query.statuses);
  where.addIfSet("(id = ? OR (parent_id IS NOT NULL AND root_id = ?))", query.rootId);
  where.addIfSet("name = ?", query.name);
  where.addIfSet("kind = ?", query.kind);
  where.addIfSet("owner = ?", query.owner);
  where.addIfSet("updated_at < ?", query.updatedBeforeMs);
  where.addIfSet(query.oldestFirst ? "serial > ?" : "serial < ?", query.after);
  if (query.parentId === null) where.add("parent_id IS NULL");
  else where.addIfSet("parent_id = ?", query.parentId);
  if (query.withRequests) where.add("request_ids <> '[]'");
  for (const digest of labelDigests(query.labels ?? {})) {
    where.addIfSet("serial IN (SELECT run FROM keelson.labels WHERE digest = ?)", digest);
  }
  const page = `ORDER BY serial ${query.oldestFirst ? "ASC" : "DESC"} LIMIT ${where.bind(query.limit)}`;
  const sql = `SELECT ${RUN_COLUMNS} FROM keelson.runs WHERE ${where} ${page}`;
  return (await session.rows<SelectedRun>(sql, ...where.parameters)).map(toRunRow);
}

/** One indexed read for each route, so that runs of definitions that nobody has loaded cost nothing. */
export async function findDue(session: Session, query: DueQuery): Promise<RunRow[]> {
  const where = new Conditions();
  where.addIfSet("coalesce('=' || queue, '') = ?", query.queue === null ? "" : `=${query.queue}`);
  where.addIfSet("wake_at <= ?", query.nowMs);
  where.addIfSet("root_id = ANY (?)", query.rootIds);
  if (query.startedOnly) where.add("epoch > 0");
  where.addIfSet("(queue_key IS NULL OR queue_key <> ALL (?))", query.exceptKeys);
  const page = `ORDER BY wake_at, serial LIMIT ${where.bind(query.limit)}`;
  const sql = `SELECT ${RUN_COLUMNS} FROM unnest(${where.bind([...new Set(query.routes)])}::text[]) AS loaded (wanted),
    LATERAL (SELECT * FROM keelson.runs WHERE route = wanted AND ${where} ${page}) AS runs ${page}`;
  return (await session.rows<SelectedRun>(sql, ...where.parameters)).map(toRunRow);
}

export function findRecords(
  session: Session,
  prefix: string,
  page: { after?: string; limit?: number },
): Promise<StoredRecord[]> {
  const where = new Conditions();
  where.addIfSet("left(key, 500) BETWEEN left(?, 500) AND left(?, 500) || repeat(chr(1114111), 500)", prefix);
  where.addIfSet("starts_with(key, ?)", prefix);
  where.addIfSet("left(key, 500) >= left(?, 500) AND key > ?", page.after);
  const sql = `${SELECT_RECORD} WHERE ${where} ORDER BY left(key, 500), key LIMIT ${where.bind(page.limit ?? null)}`;
  return session.rows(sql, ...where.parameters);
}
