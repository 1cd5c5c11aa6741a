import { randomBytes } from "node:crypto";
import pg from "pg";
import { onTestFinished } from "vitest";
import { storeClosed } from "../../src/store/conditions.ts";
import { NOW_MS } from "../../src/store/postgres/database.ts";
import { openPostgresStore } from "../../src/store/postgres/index.ts";
import { around } from "../../src/testing/mortal.ts";
import { findPostgres } from "./postgres-server.js";

/** The suite's server. Without one, the tests that need it are skipped. */
export const postgresUrl = process.env.KEELSON_TEST_POSTGRES ?? "";

/** Whether a test can start a server of its own, to crash it. */
const canStartPostgres = findPostgres() !== undefined;

/** For `describe.skipIf`. It says so aloud when tests are about to be skipped. */
export function lacksPostgres({ ownServer = false } = {}) {
  if (ownServer ? canStartPostgres : postgresUrl) return false;
  const reason = "PostgreSQL is not installed (no initdb), or this file's path lacks the word postgres.";
  if (process.env.KEELSON_NO_SKIP === "1") throw new Error(reason);
  process.stderr.write(`\nSKIPPING tests that need PostgreSQL. ${reason}\n`);
  return true;
}

const admin = new pg.Pool({ connectionString: postgresUrl, max: 1, allowExitOnIdle: true });

export async function sql(text, values?) {
  return (await admin.query(text, values)).rows;
}

function inSchema(schema) {
  const url = new URL(postgresUrl);
  url.searchParams.set("schema", schema);
  return { url: url.href, schema };
}

/** A schema that does not exist yet, and is dropped after the test's other clean-up. */
export function unusedSchema() {
  const schema = `test_${randomBytes(8).toString("hex")}`;
  onTestFinished(async () => {
    await sql(`DROP SCHEMA IF EXISTS ${schema}, ${schema}_jobs CASCADE`);
  });
  return inSchema(schema);
}

const schemasInUse = new Set();

/** An empty store. Its schema is emptied after the test's other clean-up and used again, as making one is slow. */
export function newPostgresStore() {
  const named = (index) => `${process.env.KEELSON_TEST_SCHEMAS}_${process.env.VITEST_POOL_ID}_${index}`;
  let index = 0;
  while (schemasInUse.has(named(index))) index++;
  const schema = named(index);
  schemasInUse.add(schema);
  onTestFinished(async () => {
    await sql(`DO $$ DECLARE name text; BEGIN
      FOR name IN SELECT oid::regclass FROM pg_class
        WHERE relnamespace = to_regnamespace('${schema}') AND relkind = 'r' AND relname <> 'keelson_format'
          OR oid = to_regclass('${schema}_jobs.job')
      LOOP EXECUTE 'DELETE FROM ' || name; END LOOP;
    END $$`);
    schemasInUse.delete(schema);
  });
  return inSchema(schema);
}

/** Connections that are kept for the next test, by URL. A crash test opens a store hundreds of times. */
const spare = new Map();

/** Its statements get the time of `kept.clock` as one more parameter, in place of the server's time. */
async function connectWithClock(url, clock) {
  const kept = { clock };
  class Client extends pg.Client {
    query(statement, ...rest) {
      if (!statement.text?.includes(NOW_MS)) return super.query(statement, ...rest);
      const values = [...statement.values, Math.floor(kept.clock.now())];
      const text = statement.text.split(NOW_MS).join(`$${values.length}::bigint`);
      return super.query({ ...statement, text, values }, ...rest);
    }
  }
  const pool = new pg.Pool({ connectionString: url, Client, max: 4, allowExitOnIdle: true });
  kept.store = await openPostgresStore(pool, { schema: new URL(url).searchParams.get("schema") });
  return kept;
}

/** A store whose leases follow a test's clock. */
export async function openTestPostgres(url, clock) {
  const reused = spare.get(url);
  spare.delete(url);
  const kept = reused ? Object.assign(reused, { clock }) : await connectWithClock(url, clock);
  const calls = new Set();
  const watches = [];
  let closing;
  const track = (work) => {
    if (closing) return Promise.reject(storeClosed());
    const call = work().finally(() => calls.delete(call));
    calls.add(call);
    return call;
  };
  const close = async () => {
    for (const undo of watches) undo();
    await Promise.allSettled(calls);
    spare.set(url, kept);
  };
  return {
    ...around(kept.store, track),
    watch: (listener) => watches[watches.push(kept.store.watch(listener)) - 1],
    close: () => (closing ??= close()),
  };
}
