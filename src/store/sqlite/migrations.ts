import { KeelsonError } from "../../log/errors.ts";
import type { Database } from "./database.ts";

const APPLICATION_ID = 0x4b_45_45_4c; // "KEEL"

/** Step N brings a store to format N + 1. Released steps never change; a new format is a new step. */
const MIGRATIONS = [
  `CREATE TABLE runs (
     serial INTEGER PRIMARY KEY AUTOINCREMENT,
     id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, vocabulary TEXT NOT NULL,
     parent_id TEXT, root_id TEXT NOT NULL, queue TEXT, queue_key TEXT,
     created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL, wake_at INTEGER,
     length INTEGER NOT NULL, head TEXT NOT NULL,
     epoch INTEGER NOT NULL, owner TEXT, lease_until INTEGER, owned_from INTEGER NOT NULL,
     status TEXT NOT NULL, name TEXT NOT NULL, definition TEXT NOT NULL, key TEXT NOT NULL, route TEXT NOT NULL,
     tokens INTEGER NOT NULL, cost_usd REAL NOT NULL,
     request_ids TEXT NOT NULL, labels TEXT NOT NULL, detail TEXT NOT NULL, result TEXT
   ) STRICT;
   CREATE INDEX runs_by_status ON runs (status);
   CREATE INDEX runs_by_name ON runs (name);
   CREATE INDEX runs_by_parent ON runs (parent_id) WHERE parent_id IS NOT NULL;
   CREATE INDEX runs_by_root ON runs (root_id, status) WHERE parent_id IS NOT NULL;
   CREATE INDEX runs_asking ON runs (serial) WHERE request_ids <> '[]';
   CREATE INDEX runs_due ON runs (queue, route, wake_at) WHERE wake_at IS NOT NULL;
   CREATE INDEX runs_sleeping ON runs (wake_at) WHERE wake_at > 0;
   CREATE INDEX runs_owned ON runs (queue, queue_key) WHERE owner IS NOT NULL AND queue IS NOT NULL;

   -- An owned run has a row here, which overrides the same columns of its own. Steps write only this narrow one.
   CREATE TABLE tails (
     run INTEGER PRIMARY KEY, epoch INTEGER NOT NULL, length INTEGER NOT NULL, head BLOB NOT NULL, updated_at INTEGER NOT NULL
   ) STRICT;

   CREATE TABLE labels (
     key TEXT NOT NULL, value TEXT NOT NULL, run INTEGER NOT NULL, PRIMARY KEY (key, value, run)
   ) STRICT, WITHOUT ROWID;

   -- Rows lie in order of arrival, so that a commit shared by many runs touches few pages.
   CREATE TABLE entries (run INTEGER NOT NULL, until INTEGER NOT NULL, hashes BLOB NOT NULL, texts ANY NOT NULL) STRICT;
   CREATE INDEX entries_by_run ON entries (run, until);

   CREATE TABLE mail (
     id INTEGER PRIMARY KEY AUTOINCREMENT, run_id TEXT NOT NULL, key TEXT, pending INTEGER NOT NULL, body TEXT NOT NULL
   ) STRICT;
   CREATE UNIQUE INDEX mail_by_key ON mail (run_id, key) WHERE key IS NOT NULL;
   CREATE INDEX mail_pending ON mail (run_id) WHERE pending = 1;

   CREATE TABLE blobs (hash TEXT PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
   CREATE TABLE blob_holders (run_id TEXT NOT NULL, hash TEXT NOT NULL, PRIMARY KEY (run_id, hash)) STRICT, WITHOUT ROWID;
   CREATE INDEX blob_holders_by_hash ON blob_holders (hash);

   CREATE TABLE records (key TEXT PRIMARY KEY, version INTEGER NOT NULL, run_id TEXT, value TEXT NOT NULL) STRICT;
   CREATE INDEX records_by_run ON records (run_id) WHERE run_id IS NOT NULL;`,
];

/** Reads only, so a file that is refused stays as it was. */
export function readFormat(database: Database): number {
  const { id, format, tables } = database.get<Record<"id" | "format" | "tables", number>>(
    `SELECT application_id AS id, user_version AS format, (SELECT count(*) FROM sqlite_schema) AS tables
     FROM pragma_application_id, pragma_user_version`,
  ) ?? { id: 0, format: 0, tables: 0 };
  if (id !== APPLICATION_ID && (id !== 0 || format !== 0 || tables > 0)) {
    throw new KeelsonError("store_foreign", {
      message: `${database.path} is a SQLite database, but not a Keelson store.`,
      hint: "Name a Keelson store, or a new file. This one is unchanged.",
    });
  }
  if (format > MIGRATIONS.length) {
    throw new KeelsonError("store_too_new", {
      message: `The store ${database.path} has format ${format}; this Keelson reads up to ${MIGRATIONS.length}.`,
      hint: "Upgrade Keelson. The store is unchanged.",
    });
  }
  return format;
}

export function migrate(database: Database): void {
  if (readFormat(database) === MIGRATIONS.length) return;
  database.transaction(() => {
    // Another process may have migrated while this one waited for the lock.
    for (const step of MIGRATIONS.slice(readFormat(database))) database.exec(step);
    database.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${MIGRATIONS.length}`);
  });
}
