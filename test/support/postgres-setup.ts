import { randomBytes } from "node:crypto";
import { relative } from "node:path";
import { findPostgres, query, startPostgres } from "./postgres-server.js";

/** One server for the whole suite, started only if a chosen test needs it: such files have "postgres" in their path. */
export async function setup({ vitest, config }) {
  const isNamed = vitest.state.getPaths().some((path) => relative(config.root, path).includes("postgres"));
  if (!isNamed && process.env.KEELSON_TEST_STORE !== "postgres") return;
  const prefix = `test_${randomBytes(4).toString("hex")}`;
  process.env.KEELSON_TEST_SCHEMAS = prefix;
  const given = process.env.KEELSON_TEST_POSTGRES;
  if (given) return () => dropSchemas(given, prefix);
  if (!findPostgres()) return;
  // Nothing here outlives the machine, so it need not sync. Tests that crash a server start their own.
  const server = await startPostgres({ settings: { fsync: "off", max_connections: 300 } });
  process.env.KEELSON_TEST_POSTGRES = server.url;
  return server.stop;
}

async function dropSchemas(url, prefix) {
  const schemas = await query(url, "SELECT nspname FROM pg_namespace WHERE starts_with(nspname, $1)", [`${prefix}_`]);
  for (const { nspname } of schemas) await query(url, `DROP SCHEMA ${nspname} CASCADE`);
}
