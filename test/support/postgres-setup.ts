import { basename } from "node:path";
import { findPostgres, startPostgres } from "./postgres-server.js";

/** One server for the whole suite, started only if a chosen test needs it: such files have "postgres" in their name. */
export async function setup({ vitest }) {
  const isNamed = vitest.state.getPaths().some((path) => basename(path).includes("postgres"));
  if (!isNamed && process.env.KEELSON_TEST_STORE !== "postgres") return;
  if (process.env.KEELSON_TEST_POSTGRES || !findPostgres()) return;
  // Nothing here outlives the machine, so it need not sync. Tests that crash a server start their own.
  const server = await startPostgres({ settings: { fsync: "off", max_connections: 300 } });
  process.env.KEELSON_TEST_POSTGRES = server.url;
  return server.stop;
}
