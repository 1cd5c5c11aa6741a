import { hash } from "node:crypto";
import type { CustomTypesConfig, Pool, PoolClient, QueryConfig, QueryResult } from "pg";
import { storeClosed } from "../conditions.ts";
import { explain, lostRace } from "./faults.ts";
import { fromStored, toStored } from "./text.ts";

/** Statements name their tables `keelson.x`, which stands for the store's own schema. */
export interface Session {
  rows<Row>(sql: string, ...parameters: unknown[]): Promise<Row[]>;
  /** Planned once for each connection. */
  prepared<Row>(sql: string, ...parameters: unknown[]): Promise<Row[]>;
  /** Sent as it is, for pg-boss. */
  executeSql(text: string, values?: unknown[]): Promise<QueryResult>;
}

export interface Transaction extends Session {
  /** Several statements with no time limit, for migrations. */
  script(sql: string): Promise<unknown>;
}

export const NOW_MS = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint";

const ATTEMPTS = 10;
/** A connection that has gone silent fails after this long. */
const TIME_LIMIT_MS = 60_000;
const TIME_LIMIT = { query_timeout: TIME_LIMIT_MS };
/** How long a frozen or vanished client can hold its locks. Well under a lease, as it may hold up others' renewals. */
const STALL_MS = 3000;

// Every statement in a transaction goes by key. A plan made while a table was tiny must not scan it once it is large.
const BEGIN = `BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL idle_in_transaction_session_timeout = ${STALL_MS}; SET LOCAL tcp_user_timeout = ${STALL_MS};
  SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
  SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL jit = off;
  SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`;

// By type id. Our own parsers, because an application may have replaced the driver's.
const PARSERS: Record<number, (text: string) => unknown> = {
  16: (text) => text === "t",
  17: (text) => Buffer.from(text.slice(2), "hex"),
  20: Number,
  23: Number,
  701: Number,
  1700: Number,
};
const TYPES = { getTypeParser: (id: number) => PARSERS[id] ?? fromStored } as CustomTypesConfig;

const ignore = (): void => {};

export class Database implements Session {
  readonly pool: Pool;
  readonly schema: string;
  readonly jobSchema: string;
  /** Names the store in messages. It holds no password. */
  readonly label: string;
  private readonly ownsPool: boolean;
  private readonly statements = new Map<string, { name: string; text: string }>();
  private readonly direct: Session;
  private readonly inFlight = new Set<Promise<unknown>>();
  // The pool drops an idle connection that breaks, and then reports it; unheard, that would end the process.
  private readonly onIdleError = (): void => {};
  private closed = false;

  constructor(pool: Pool, settings: { schema: string; label: string; ownsPool: boolean }) {
    this.pool = pool.on("error", this.onIdleError);
    this.schema = settings.schema;
    this.jobSchema = `${settings.schema}_jobs`;
    this.label = settings.label;
    this.ownsPool = settings.ownsPool;
    this.direct = this.session(pool);
  }

  rows<Row>(sql: string, ...parameters: unknown[]): Promise<Row[]> {
    return this.attempt(() => this.direct.rows(sql, ...parameters));
  }

  prepared<Row>(sql: string, ...parameters: unknown[]): Promise<Row[]> {
    return this.attempt(() => this.direct.prepared(sql, ...parameters));
  }

  /** A prepared statement whose parameters are in stored form already. It gives how many rows it changed. */
  count(sql: string, values: string[]): Promise<number> {
    const { name, text } = this.statement(sql);
    const config = { name, text, values, query_timeout: TIME_LIMIT_MS };
    const send = (resolve: (count: number) => void, reject: (error: unknown) => void): void =>
      this.pool.query(config, (error, result) =>
        error ? reject(explain(error, this.label)) : resolve(result.rowCount ?? 0),
      );
    return this.attempt(() => new Promise(send));
  }

  /** Fails with the driver's own error, which pg-boss reads. */
  async executeSql(text: string, values?: unknown[]): Promise<QueryResult> {
    return this.attempt(() => this.pool.query({ text, values, ...TIME_LIMIT }), 1);
  }

  /** `work` runs again if it loses a race, so it must change nothing outside the transaction. */
  transaction<Result>(work: (session: Transaction) => Promise<Result>): Promise<Result> {
    return this.attempt(async () => {
      const client = await this.pool.connect().catch((error) => Promise.reject(explain(error, this.label)));
      const session = this.session(client.on("error", ignore));
      let broken = false;
      try {
        await session.rows(BEGIN);
        const result = await work(session);
        await session.rows("COMMIT");
        return result;
      } catch (error) {
        await client.query({ text: "ROLLBACK", query_timeout: STALL_MS } as QueryConfig).catch(() => {
          broken = true;
        });
        throw error;
      } finally {
        client.release(broken);
        if (!broken) client.off("error", ignore);
      }
    });
  }

  private qualify(sql: string): string {
    return sql.replaceAll("keelson.", `"${this.schema}".`);
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    await Promise.allSettled(this.inFlight);
    if (this.ownsPool) await this.pool.end();
    else this.pool.off("error", this.onIdleError);
  }

  private async attempt<Result>(work: () => Promise<Result>, attempts = ATTEMPTS): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      if (this.closed) throw storeClosed();
      const working = work();
      this.inFlight.add(working);
      try {
        return await working;
      } catch (error) {
        if (attempt === attempts || !lostRace(error)) throw error;
      } finally {
        this.inFlight.delete(working);
      }
    }
  }

  private session(connection: Pool | PoolClient): Transaction {
    const send = (config: QueryConfig): Promise<QueryResult> =>
      connection.query(config).catch((error) => Promise.reject(explain(error, this.label)));
    const read = async <Row>({ name, text }: QueryConfig, parameters: unknown[]): Promise<Row[]> => {
      const values = parameters.map(toParameter);
      return (await send({ name, text, values, types: TYPES, ...TIME_LIMIT })).rows;
    };
    return {
      rows: (sql, ...parameters) => read({ text: this.qualify(sql) }, parameters),
      prepared: (sql, ...parameters) => read(this.statement(sql), parameters),
      executeSql: (text, values) => send({ text, values, ...TIME_LIMIT }),
      script: (sql) => send({ text: this.qualify(sql) }),
    };
  }

  private statement(sql: string): { name: string; text: string } {
    let statement = this.statements.get(sql);
    if (statement === undefined) {
      const text = this.qualify(sql);
      statement = { name: `keelson_${hash("sha256", text).slice(0, 24)}`, text };
      this.statements.set(sql, statement);
    }
    return statement;
  }
}

function toParameter(value: unknown): unknown {
  if (typeof value === "string") return toStored(value);
  if (!Array.isArray(value)) return value;
  // The driver would quote and escape each number.
  return value.every((item) => typeof item === "number") ? `{${value}}` : value.map(toParameter);
}

/** The key of one of this store's advisory locks, given an SQL expression for the lock's name. */
export function lockKey(name: string): string {
  return `hashtextextended('keelson.' || ${name}, 0)`;
}
