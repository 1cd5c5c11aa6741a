import { randomBytes } from "node:crypto";
import pg from "pg";
import { onTestFinished } from "vitest";
import { NOW_MS } from "../../src/store/postgres/database.ts";
import { openPostgresStore } from "../../src/store/postgres/index.ts";
import { delegate } from "../../src/store/rewriting.ts";
import { findPostgres, query } from "./postgres-server.js";

/** The suite's server. Without one, the tests that need it are skipped. */
export const postgresUrl = process.env.KEELSON_TEST_POSTGRES ?? "";

/** Whether a test can start a server of its own, to crash it. */
export const canStartPostgres = findPostgres() !== undefined;

/** For `describe.skipIf`. It says so aloud when tests are about to be skipped. */
export function lacksPostgres({ ownServer = false } = {}) {
  if (ownServer ? canStartPostgres : postgresUrl) return false;
  const reason = "PostgreSQL is not installed (no initdb), or this file's path lacks the word postgres.";
  if (process.env.KEELSON_NO_SKIP === "1") throw new Error(reason);
  process.stderr.write(`\nSKIPPING tests that need PostgreSQL. ${reason}\n`);
  return true;
}

export function sql(text, values?) {
  return query(postgresUrl, text, values);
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
          OR oid IN (to_regclass('${schema}_jobs.job'), to_regclass('${schema}_jobs.queue'))
        ORDER BY relname
      LOOP EXECUTE 'DELETE FROM ' || name; END LOOP;
    END $$`);
    schemasInUse.delete(schema);
  });
  return inSchema(schema);
}

/** A store whose leases follow a test's clock: its statements get that time in place of the server's. */
export async function openTestPostgres(url, clock) {
  class Client extends pg.Client {
    query(statement, ...rest) {
      if (!statement.text?.includes(NOW_MS)) return super.query(statement, ...rest);
      const text = statement.text.replaceAll(NOW_MS, `${Math.floor(clock.now())}::bigint`);
      return super.query({ ...statement, text, name: undefined }, ...rest);
    }
  }
  const pool = new pg.Pool({ connectionString: url, Client, max: 3, allowExitOnIdle: true }).on("error", () => {});
  const store = await openPostgresStore(pool, { schema: new URL(url).searchParams.get("schema") });
  let closing;
  return { ...delegate(store), close: () => (closing ??= store.close().then(() => pool.end())) };
}
