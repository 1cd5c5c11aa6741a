import type { Pool } from "pg";
import { KeelsonError } from "../../log/errors.ts";
import { refuseUnknownKeys } from "../../log/settings.ts";
import { nearest } from "../../log/suggest.ts";
import { Database } from "./database.ts";
import { Jobs } from "./jobs.ts";
import { Notifications } from "./notifications.ts";

/** Each can also be a parameter of the URL, as in `?schema=orders&poolSize=4&migrate=false`. */
export interface PostgresOptions {
  /** Default `keelson`. The job queues live beside it, in `<schema>_jobs`. */
  schema?: string;
  /** Default 10. One more connection listens for notifications. Not used with a pool of your own. */
  poolSize?: number;
  /** Default true. With false, here or in the URL, a store that is missing or out of date is refused. */
  migrate?: boolean;
}

export interface Connection {
  database: Database;
  newJobs(migrate: boolean): Jobs;
  notifications: Notifications;
  migrate: boolean;
}

const OPTIONS = ["schema", "poolSize", "migrate"];
const CONNECT_TIMEOUT_MS = 10_000;

/** Sends nothing to the server yet. */
export async function connect(target: string | Pool, given: PostgresOptions): Promise<Connection> {
  const url = typeof target === "string" ? parseUrl(target) : undefined;
  const { schema, poolSize, migrate } = readOptions(given, url?.searchParams);
  const [{ default: pg }, { PgBoss }] = await Promise.all([import("pg"), import("pg-boss")]).catch(explainMissing);
  const pool =
    typeof target === "string"
      ? new pg.Pool({
          connectionString: target,
          max: poolSize,
          fallback_application_name: "keelson",
          connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
          keepAlive: true,
          keepAliveInitialDelayMillis: CONNECT_TIMEOUT_MS,
          allowExitOnIdle: true,
        })
      : target;
  const label = `${url ? `${url.protocol}//${url.host}${url.pathname}` : "in PostgreSQL"} (schema ${schema})`;
  const database = new Database(pool, { schema, label, ownsPool: url !== undefined });
  const notifications = new Notifications(database, () => new pg.Client(pool.options));
  return { database, newJobs: (mayMigrate) => new Jobs(PgBoss, database, mayMigrate), notifications, migrate };
}

function parseUrl(text: string): URL {
  // With a user and no host, as for a Unix socket, it is a URL to PostgreSQL but not to the standard.
  const url = URL.parse(text) ?? URL.parse(text.replace(/\/\/[^/]*@\//, "///"));
  if (url && /^postgres(ql)?:$/.test(url.protocol) && !hasSpilledPassword(url)) return url;
  throw new KeelsonError("invalid_store", {
    message: "The store's URL cannot be read. It is not shown, as it may hold a password.",
    hint: "Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode / ? # @ in the password.",
  });
}

/** An @ after the host, unless it is in the value of a parameter, means that the host is really user and password. */
function hasSpilledPassword({ pathname, hash, search, searchParams, username }: URL): boolean {
  return [pathname, hash, ...searchParams.keys(), pathname || username ? "" : search].join().includes("@");
}

function readOptions(given: PostgresOptions, query: URLSearchParams | undefined): Required<PostgresOptions> {
  refuseUnknownKeys("invalid_option", "The second argument of openPostgresStore()", given, OPTIONS);
  // Other parameters are the driver's, which ignores what it does not know. A misspelt schema would be another store.
  for (const name of query?.keys() ?? []) {
    const meant = nearest(name.toLowerCase(), OPTIONS);
    if (meant && meant !== name) throw invalid(`parameter ${name}`, `it as ${meant}`);
  }
  const schema = given.schema ?? query?.get("schema") ?? "keelson";
  const poolSize = given.poolSize ?? Number(query?.get("poolSize") ?? 10);
  const migrate = query?.get("migrate") ?? "true";
  if (!/^(?!pg_)[a-z_][a-z0-9_]{0,44}$/.test(schema)) {
    throw invalid("schema", "up to 45 lower-case letters, digits and underscores, not starting with a digit or pg_");
  }
  if (!Number.isInteger(poolSize) || poolSize < 1) throw invalid("poolSize", "a whole number from 1");
  if (migrate !== "true" && migrate !== "false") throw invalid("migrate", "true or false");
  return { schema, poolSize, migrate: migrate === "true" && given.migrate !== false };
}

function invalid(option: string, wanted: string): KeelsonError {
  return new KeelsonError("invalid_store", {
    message: `The PostgreSQL store's ${option} is not valid.`,
    hint: `Give ${wanted}.`,
  });
}

function explainMissing(cause: unknown): never {
  if ((cause as { code?: string }).code !== "ERR_MODULE_NOT_FOUND") throw cause;
  throw new KeelsonError("missing_dependency", {
    message: "A PostgreSQL store needs the packages pg and pg-boss.",
    hint: "Run: npm install pg@8.23.1 pg-boss@12.40.0",
    cause,
  });
}
