import type { RunRow } from "../rows.ts";
import type { DueQuery, RunQuery } from "../store.ts";
import type { Database, Parameter } from "./database.ts";

const latest = (column: string, ofTail = column): string =>
  `coalesce((SELECT ${ofTail} FROM tails WHERE run = serial), ${column})`;

// One JSON text a row: crossing from SQLite to JavaScript costs by the column.
const SELECT_RUN = `SELECT json_object(
  'serial', serial, 'id', id, 'kind', kind, 'vocabulary', vocabulary, 'parentId', parent_id, 'rootId', root_id,
  'queue', queue, 'queueKey', queue_key, 'labels', json(labels), 'createdAtMs', created_at, 'wakeAtMs', wake_at,
  'updatedAtMs', ${latest("updated_at")}, 'length', ${latest("length")}, 'head', ${latest("head", "lower(hex(head))")},
  'epoch', epoch, 'owner', owner, 'ownedFrom', owned_from,
  'leaseLapsed', json(iif(lease_until <= ?, 'true', 'false')), 'status', status, 'name', name,
  'definition', definition, 'key', key, 'route', route, 'requestIds', json(request_ids), 'tokens', tokens,
  'detail', detail) AS json, cost_usd AS costUsd FROM runs`;

// SQLite plans a statement again for each value of a bare parameter in a limit, or in the conditions of an ordered
// query. In this folder "? + 0" and "+?" keep it from that.
const IN_LIST = "IN (SELECT value FROM json_each(?))";

function select(database: Database, nowMs: number, clauses: string, parameters: Parameter[]): RunRow[] {
  return database
    .all<{ json: string; costUsd: number }>(`${SELECT_RUN} ${clauses}`, nowMs, ...parameters)
    .map(({ json, costUsd }) => Object.assign(JSON.parse(json), { costUsd }));
}

export function findRun(database: Database, nowMs: number, runId: string): RunRow | undefined {
  return select(database, nowMs, "WHERE id = ?", [runId])[0];
}

class Conditions {
  readonly parameters: Parameter[] = [];
  private readonly tests = ["1"];

  add(test: string, ...parameters: Parameter[]): void {
    this.tests.push(test.replaceAll("?", "+?"));
    this.parameters.push(...parameters);
  }

  addIfSet(test: string, value: Parameter | readonly string[] | undefined): void {
    if (value !== undefined) this.add(test, Array.isArray(value) ? JSON.stringify(value) : (value as Parameter));
  }

  toString(): string {
    return this.tests.join(" AND ");
  }
}

export function findRuns(database: Database, nowMs: number, query: RunQuery): RunRow[] {
  const where = new Conditions();
  // A unary plus keeps SQLite off the status index when a narrower one applies.
  const status = query.ids || query.parentId || query.withRequests ? "+status" : "status";
  where.addIfSet(`id ${IN_LIST}`, query.ids);
  if (query.rootId !== undefined) {
    const statuses = query.statuses ? ` AND status ${IN_LIST}` : "";
    where.add(
      `serial IN (SELECT serial FROM runs WHERE id = ?
        UNION ALL SELECT serial FROM runs WHERE parent_id IS NOT NULL AND root_id = ?${statuses})`,
      query.rootId,
      query.rootId,
      ...(query.statuses ? [JSON.stringify(query.statuses)] : []),
    );
    where.addIfSet(`+status ${IN_LIST}`, query.statuses);
  } else if (query.statuses?.length === 1) where.addIfSet(`${status} = ?`, query.statuses[0]);
  else where.addIfSet(`${status} ${IN_LIST}`, query.statuses);
  where.addIfSet("name = ?", query.name);
  where.addIfSet("kind = ?", query.kind);
  where.addIfSet("status = 'running' AND owner = ?", query.owner);
  where.addIfSet(`${latest("updated_at")} < ?`, query.updatedBeforeMs);
  where.addIfSet(query.oldestFirst ? "serial > ?" : "serial < ?", query.after);
  if (query.parentId === null) where.add("parent_id IS NULL");
  else where.addIfSet("parent_id = ?", query.parentId);
  if (query.withRequests) where.add("request_ids <> '[]'");
  for (const label of Object.entries(query.labels ?? {})) {
    where.add("serial IN (SELECT run FROM labels WHERE key = ? AND value = ?)", ...label);
  }
  // The page is chosen first, so that only its rows are rendered.
  const order = `ORDER BY serial ${query.oldestFirst ? "ASC" : "DESC"}`;
  const page = `WHERE serial IN (SELECT serial FROM runs WHERE ${where} ${order} LIMIT ? + 0) ${order}`;
  return select(database, nowMs, page, [...where.parameters, query.limit]);
}

/** One indexed read for each route, so that runs of definitions that nobody has loaded cost nothing. */
export function findDue(database: Database, nowMs: number, query: DueQuery): RunRow[] {
  const due = query.routes.flatMap((route) => {
    const where = new Conditions();
    where.add("queue IS ? AND route = ? AND wake_at <= ?", query.queue, route, query.nowMs);
    where.addIfSet(`root_id ${IN_LIST}`, query.rootIds);
    where.addIfSet(`(queue_key IS NULL OR queue_key NOT ${IN_LIST})`, query.exceptKeys);
    if (query.startedOnly) where.add("epoch > 0");
    const clauses = `INDEXED BY runs_due WHERE ${where} ORDER BY wake_at, serial LIMIT ? + 0`;
    return select(database, nowMs, clauses, [...where.parameters, query.limit]);
  });
  return due.sort((a, b) => Number(a.wakeAtMs) - Number(b.wakeAtMs) || a.serial - b.serial).slice(0, query.limit);
}
