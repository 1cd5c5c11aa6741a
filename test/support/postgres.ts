import { randomBytes } from "node:crypto";
import { onTestFinished } from "vitest";
import { findPostgres, query } from "./postgres-server.js";

/** The suite's server. Without one, the tests that need it are skipped. */
export const postgresUrl = process.env.KEELSON_TEST_POSTGRES ?? "";

/** Whether a test can start a server of its own, to crash it. */
export const canStartPostgres = findPostgres() !== undefined;

if (!postgresUrl || !canStartPostgres) {
  const reason = "PostgreSQL is not installed (no initdb), or this file's name lacks the word postgres.";
  if (process.env.KEELSON_NO_SKIP === "1") throw new Error(reason);
  process.stderr.write(`\nSKIPPING tests that need PostgreSQL. ${reason}\n`);
}

/** The URL of a store in a new schema, which is dropped after the test's other clean-up. */
export function newPostgresStore() {
  const schema = `test_${randomBytes(8).toString("hex")}`;
  onTestFinished(async () => {
    await sql(`DROP SCHEMA IF EXISTS ${schema}, ${schema}_jobs CASCADE`);
  });
  const url = new URL(postgresUrl);
  url.searchParams.set("schema", schema);
  return { url: url.href, schema };
}

export function sql(text, values?) {
  return query(postgresUrl, text, values);
}
