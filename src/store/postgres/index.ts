import type { Pool } from "pg";
import type { Store } from "../store.ts";
import { connect, type PostgresOptions } from "./connect.ts";
import { expectMigrated, FORMAT, migrate } from "./migrations.ts";
import { PostgresStore } from "./store.ts";

export type { PostgresOptions };

/**
 * Opens a store that many machines can share. A pool that you pass stays yours: closing the store does not end it.
 *
 * @example
 * const engine = await open({ store: await openPostgresStore(pool, { schema: "orders" }), definitions });
 */
export async function openPostgresStore(urlOrPool: string | Pool, options: PostgresOptions = {}): Promise<Store> {
  const { database, newJobs, notifications, migrate: mayMigrate } = await connect(urlOrPool, options);
  const jobs = newJobs(mayMigrate);
  const store = new PostgresStore(database, jobs, notifications);
  try {
    if (!mayMigrate) await expectMigrated(database);
    // Whoever creates the store also installs pg-boss, as the first process to need a job may not be allowed to.
    else if ((await migrate(database)) < FORMAT) await jobs.prepare([]);
    return store;
  } catch (error) {
    await store.close();
    throw error;
  }
}

/** Creates or upgrades a store and its job queues. Returns the format before (0 for none) and after. */
export async function migratePostgresStore(
  urlOrPool: string | Pool,
  options: Pick<PostgresOptions, "schema"> = {},
): Promise<{ from: number; to: number }> {
  const { database, newJobs } = await connect(urlOrPool, options);
  const jobs = newJobs(true);
  try {
    const from = await migrate(database);
    await jobs.prepare([]);
    return { from, to: FORMAT };
  } finally {
    await jobs.close();
    await database.close();
  }
}
