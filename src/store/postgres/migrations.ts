import { KeelsonError } from "../../log/errors.ts";
import { type Database, lockKey, type Session } from "./database.ts";

/** Step N brings a store to format N + 1. Released steps never change; a new format is a new step. */
const MIGRATIONS = [
  `CREATE TABLE keelson.keelson_format (format integer NOT NULL);
   INSERT INTO keelson.keelson_format VALUES (0);
   CREATE SEQUENCE keelson.serials;
   CREATE SEQUENCE keelson.mail_ids;

   -- An append changes no indexed column, so with room on its page it touches no index.
   CREATE TABLE keelson.runs (
     serial bigint PRIMARY KEY, created_at bigint NOT NULL, updated_at bigint NOT NULL, wake_at bigint,
     lease_until bigint, tokens bigint NOT NULL, cost_usd float8 NOT NULL,
     length integer NOT NULL, epoch integer NOT NULL, owned_from integer NOT NULL,
     id text COLLATE "C" NOT NULL UNIQUE, kind text NOT NULL, vocabulary text NOT NULL,
     parent_id text COLLATE "C", root_id text COLLATE "C" NOT NULL, queue text COLLATE "C", queue_key text,
     head text NOT NULL, owner text COLLATE "C", status text COLLATE "C" NOT NULL, name text COLLATE "C" NOT NULL,
     definition text NOT NULL, key text NOT NULL, route text COLLATE "C" NOT NULL,
     request_ids text NOT NULL, labels text NOT NULL, detail text NOT NULL, result text
   ) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);
   CREATE INDEX runs_by_status ON keelson.runs (status, serial);
   CREATE INDEX runs_by_name ON keelson.runs (name, serial);
   CREATE INDEX runs_by_parent ON keelson.runs (parent_id) WHERE parent_id IS NOT NULL;
   CREATE INDEX runs_by_root ON keelson.runs (root_id, status) WHERE parent_id IS NOT NULL;
   CREATE INDEX runs_asking ON keelson.runs (serial) WHERE request_ids <> '[]';
   CREATE INDEX runs_due ON keelson.runs (route, coalesce('=' || queue, ''), wake_at, serial) WHERE wake_at IS NOT NULL;
   CREATE INDEX runs_sleeping ON keelson.runs (wake_at) WHERE wake_at > 0;
   CREATE INDEX runs_owned ON keelson.runs (owner) WHERE owner IS NOT NULL;

   CREATE TABLE keelson.labels (digest text COLLATE "C" NOT NULL, run bigint NOT NULL, PRIMARY KEY (digest, run));
   CREATE INDEX labels_by_run ON keelson.labels (run);

   CREATE TABLE keelson.entries (
     run bigint NOT NULL, position integer NOT NULL, hash bytea NOT NULL, text text NOT NULL, PRIMARY KEY (run, position)
   );

   -- An index entry has a size limit and users' keys have none, so only their start is indexed.
   CREATE TABLE keelson.mail (
     id bigint PRIMARY KEY, run bigint NOT NULL, pending boolean NOT NULL, key text COLLATE "C", body text NOT NULL
   );
   CREATE INDEX mail_by_key ON keelson.mail (run, left(key, 500));
   CREATE INDEX mail_pending ON keelson.mail (run) WHERE pending;

   CREATE TABLE keelson.records (key text COLLATE "C" NOT NULL, version bigint NOT NULL, run_id text, value text NOT NULL);
   CREATE UNIQUE INDEX records_by_key ON keelson.records (left(key, 500), hashtextextended(key, 0));
   CREATE INDEX records_by_run ON keelson.records (run_id) WHERE run_id IS NOT NULL;

   CREATE TABLE keelson.blobs (hash text COLLATE "C" PRIMARY KEY, bytes bytea NOT NULL);
   CREATE TABLE keelson.blob_holders (
     run_id text COLLATE "C" NOT NULL, hash text COLLATE "C" NOT NULL, PRIMARY KEY (run_id, hash)
   );
   CREATE INDEX blob_holders_by_hash ON keelson.blob_holders (hash);

   -- Plain appends, one to each run. Returns the serials of those that were not fenced.
   CREATE FUNCTION keelson.append(
     serials bigint[], epochs integer[], starts integer[], ends integer[], times bigint[], heads text,
     entry_runs bigint[], entry_positions integer[], hashes text, texts text, notes json
   ) RETURNS json LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off
     SET plan_cache_mode = force_generic_plan SET jit = off AS $$
   DECLARE
     stored bigint[];
     note record;
   BEGIN
     IF current_setting('synchronous_commit') = 'off' THEN PERFORM set_config('synchronous_commit', 'on', true); END IF;
     -- The owner is tested in a way that keeps the planner off its index.
     IF cardinality(serials) = 1 THEN
       UPDATE keelson.runs SET length = ends[1], head = coalesce(nullif(heads, ''), head), updated_at = times[1]
       WHERE serial = serials[1] AND epoch = epochs[1] AND length = starts[1] AND coalesce(owner, '') <> ''
       RETURNING serials INTO stored;
     ELSE
       -- Planned each time: a join that was planned while the table was tiny would walk all of it.
       EXECUTE $join$ WITH advanced AS (
         UPDATE keelson.runs AS r SET length = a.until, head = coalesce(nullif(a.head, ''), r.head), updated_at = a.at
         FROM unnest($1, $2, $3, $4, $5, string_to_array($6, chr(1))) AS a (serial, epoch, start, until, at, head)
         WHERE r.serial = a.serial AND (r.epoch, r.length) IS NOT DISTINCT FROM (a.epoch, a.start)
           AND coalesce(r.owner, '') <> ''
         RETURNING r.serial
       ) SELECT array_agg(serial) FROM advanced $join$ INTO stored USING serials, epochs, starts, ends, times, heads;
     END IF;
     INSERT INTO keelson.entries SELECT e.run, e.position, decode(e.hash, 'hex'), coalesce(e.text, '')
     FROM unnest(entry_runs, entry_positions, string_to_array(hashes, chr(1)), string_to_array(texts, chr(1)))
       AS e (run, position, hash, text)
     WHERE cardinality(stored) = cardinality(serials) OR e.run = ANY (stored);
     IF notes IS NOT NULL THEN
       FOR note IN SELECT * FROM json_to_recordset(notes) AS n (run bigint, summary json, consume bigint[]) LOOP
         CONTINUE WHEN (note.run = ANY (stored)) IS NOT TRUE;
         IF note.summary IS NOT NULL THEN
           UPDATE keelson.runs SET (name, definition, key, route, request_ids, tokens, cost_usd, detail) = (
             SELECT s.name, s.definition, s.key, s.route, s.request_ids, s.tokens, s.cost_usd, s.detail
             FROM json_populate_record(NULL::keelson.runs, note.summary) AS s
           ) WHERE serial = note.run;
         END IF;
         IF note.consume IS NOT NULL THEN
           DELETE FROM keelson.mail WHERE id = ANY (note.consume) AND key IS NULL;
           UPDATE keelson.mail SET pending = false WHERE id = ANY (note.consume);
         END IF;
       END LOOP;
     END IF;
     RETURN to_json(coalesce(stored, '{}'));
   END $$;`,
];

export const FORMAT = MIGRATIONS.length;

const MIGRATION_LOCK = `SELECT pg_advisory_xact_lock(${lockKey("'migrate'")})`;

interface Survey {
  encoding: string;
  hasSchema: boolean;
  tables: number;
  marked: boolean;
}

async function survey(session: Session, schema: string): Promise<Survey> {
  const [found] = await session.rows<Survey>(
    `SELECT current_setting('server_encoding') AS encoding, count(n.oid) > 0 AS "hasSchema", count(c.oid) AS tables,
       count(*) FILTER (WHERE relname = 'keelson_format') > 0 AS marked
     FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid WHERE nspname = $1`,
    schema,
  );
  return found as Survey;
}

/** Reads only, so a schema that is refused stays as it was. 0 means that there is no store yet. */
async function readFormat(database: Database, session: Session = database): Promise<number> {
  const { encoding, tables, marked } = await survey(session, database.schema);
  if (encoding !== "UTF8") {
    throw new KeelsonError("store_foreign", {
      message: `The database of ${database.label} is encoded in ${encoding}, which cannot hold all text.`,
      hint: "Use a database created with ENCODING 'UTF8'.",
    });
  }
  if (!marked) {
    if (tables === 0) return 0;
    throw new KeelsonError("store_foreign", {
      message: `${database.label} holds tables, but is not a Keelson store.`,
      hint: "Give Keelson a schema of its own with ?schema=NAME. This one is unchanged.",
    });
  }
  const [{ format } = { format: 0 }] = await session.rows<{ format: number }>("TABLE keelson.keelson_format");
  if (format <= FORMAT) return format;
  throw new KeelsonError("store_too_new", {
    message: `The store ${database.label} has format ${format}; this Keelson reads up to ${FORMAT}.`,
    hint: "Upgrade Keelson. The store is unchanged.",
  });
}

export async function expectMigrated(database: Database): Promise<void> {
  const format = await readFormat(database);
  if (format === FORMAT) return;
  if (format > 0) throw needsMigration(database.label);
  throw new KeelsonError("store_missing", {
    message: `There is no store at ${database.label}.`,
    hint: "Check the database and the schema, or create the store with `keelson migrate`.",
  });
}

export function needsMigration(label: string): KeelsonError {
  return new KeelsonError("store_outdated", {
    message: `The store ${label} needs a migration.`,
    hint: "Run `keelson migrate` on it first.",
  });
}

/** IF NOT EXISTS would demand the right to create schemas even of a role that was given this one. */
async function ensureSchema(session: Session, schema: string): Promise<void> {
  if (!(await survey(session, schema)).hasSchema) await session.rows(`CREATE SCHEMA "${schema}"`);
}

/** pg-boss makes its own tables in it. */
export function ensureJobSchema(database: Database): Promise<void> {
  return database.transaction(async (session) => {
    await session.script(MIGRATION_LOCK);
    await ensureSchema(session, database.jobSchema);
  });
}

/** Returns the format that it found. */
export async function migrate(database: Database): Promise<number> {
  if ((await readFormat(database)) === FORMAT) return FORMAT;
  return database.transaction(async (session) => {
    await session.script(MIGRATION_LOCK);
    // Another process may have migrated while this one waited for the lock.
    const format = await readFormat(database, session);
    await ensureSchema(session, database.schema);
    for (const step of MIGRATIONS.slice(format)) await session.script(step);
    await session.rows("UPDATE keelson.keelson_format SET format = $1", FORMAT);
    return format;
  });
}
