import { createRequire } from "node:module";
import type { backup, DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";
import { describeError, isKeelsonError, KeelsonError } from "../../log/errors.ts";

export type Parameter = SQLInputValue;

const require = createRequire(import.meta.url);
const BUSY_TIMEOUT_MS = 10_000;

/** Node's own SQLite where it is new enough: before 3.51.3, SQLite can lose a commit in WAL mode. */
function sqliteModule(): { DatabaseSync: typeof DatabaseSync; backup: typeof backup } {
  // Not localeCompare, whose first use takes a tenth of a start.
  const isSafe = (process.versions.sqlite ?? "0").split(".").reduce((sum, part) => sum * 1000 + +part, 0) >= 3_051_003;
  return require(isSafe && Number.parseInt(process.versions.node, 10) >= 24 ? "node:sqlite" : "@photostructure/sqlite");
}

/** One connection, with its statements prepared once. */
export class Database {
  readonly path: string;
  private readonly connection: DatabaseSync;
  private readonly statements = new Map<string, StatementSync>();

  constructor(path: string) {
    this.path = path;
    this.connection = new (sqliteModule().DatabaseSync)(path, { timeout: BUSY_TIMEOUT_MS });
  }

  exec(sql: string): void {
    this.connection.exec(sql);
  }

  /** Returns how many rows changed. */
  run(sql: string, ...parameters: Parameter[]): number {
    return this.runUnchecked(sql, parameters.map(whole));
  }

  /** Returns the new row's id, or undefined if no row was added. */
  insert(sql: string, ...parameters: Parameter[]): number | undefined {
    const { changes, lastInsertRowid } = this.prepared(sql).run(...parameters.map(whole));
    return changes > 0 ? Number(lastInsertRowid) : undefined;
  }

  /** For parameters that cannot hold a NUL: numbers, hashes and JSON. */
  runUnchecked(sql: string, parameters: Parameter[]): number {
    return Number(this.prepared(sql).run(...parameters).changes);
  }

  get<Row>(sql: string, ...parameters: Parameter[]): Row | undefined {
    return this.prepared(sql).get(...parameters.map(whole)) as Row | undefined;
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.prepared(sql).all(...parameters.map(whole)) as Row[];
  }

  /** The first column of the first row. */
  value<Value>(sql: string, ...parameters: Parameter[]): Value | undefined {
    return Object.values(this.get<Record<string, Value>>(sql, ...parameters) ?? {})[0] ?? undefined;
  }

  transaction<Result>(work: () => Result): Result {
    this.run("BEGIN IMMEDIATE");
    try {
      const result = work();
      this.run("COMMIT");
      return result;
    } catch (error) {
      // SQLite has already rolled back after some failures, such as a full disk.
      if (this.connection.isTransaction) this.exec("ROLLBACK");
      throw error;
    }
  }

  /** Copies one snapshot, on another thread. The connection is busy until it is done. */
  async backUpTo(path: string): Promise<void> {
    await sqliteModule().backup(this.connection, path, { rate: 2 ** 31 - 1 });
  }

  close(): void {
    this.statements.clear();
    if (this.connection.isOpen) this.connection.close();
  }

  private prepared(sql: string): StatementSync {
    let statement = this.statements.get(sql);
    if (statement === undefined) {
      statement = this.connection.prepare(sql);
      this.statements.set(sql, statement);
    }
    return statement;
  }
}

const NO_ROOM = "Free some disk space and resume. Everything that was committed is safe.";
const FAULTS: Record<number, [code: string, what: string, hint: string]> = {
  5: ["store_unavailable", "is locked", "Another process is holding it. Try again, or end that process."],
  8: ["store_readonly", "cannot be written", "Check the permissions of the file and of its folder."],
  10: ["store_io", "could not be read or written", `Check the disk; it may be full. ${NO_ROOM}`],
  11: ["store_corrupt", "is damaged", "Restore it from a backup. Keelson has not changed it."],
  13: ["store_full", "is on a full disk", NO_ROOM],
  14: ["store_unreachable", "cannot be opened", "Check that its folder exists and that you may write there."],
  26: ["store_foreign", "is not a SQLite database", "Name a Keelson store, or a new file. This one is unchanged."],
};

/** The binding leaves the number out of errors from `all`, so those go by SQLite's fixed texts. */
const CODES: Record<string, number> = {
  "database is locked": 5,
  "disk I/O error": 10,
  "database disk image is malformed": 11,
  "database or disk is full": 13,
};

export function explain(error: unknown, path: string): unknown {
  if (isKeelsonError(error)) return error;
  const { errcode, code: origin, message } = error as { errcode?: number; code?: string; message?: string };
  const fault = FAULTS[Number(errcode ?? (origin === "ERR_SQLITE_ERROR" && CODES[String(message)])) & 0xff];
  if (fault === undefined) return error;
  const [code, what, hint] = fault;
  return new KeelsonError(code, { message: `The store ${path} ${what} (${describeError(error)}).`, hint });
}

/** The binding cuts text at a NUL, so "a\0b" would find the run "a". No name holds any control character. */
function whole(parameter: Parameter): Parameter {
  return typeof parameter === "string" && parameter.includes("\0") ? parameter.replaceAll("\0", "\u0003") : parameter;
}
