import { open, workflow } from "keelson";
import { migratePostgresStore, openPostgresStore } from "keelson/postgres";
import { testClock } from "keelson/testing";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { gate } from "../support/engine.ts";
import { lacksPostgres, newPostgresStore, postgresUrl, sql, unusedSchema } from "../support/postgres.ts";
import { freePort } from "../support/postgres-server.js";

const nap = workflow({ name: "nap", run: async (ctx, text) => ctx.step("echo", () => text) });

async function opened(options) {
  const engine = await open(options);
  onTestFinished(() => engine.close({ graceMs: 0 }));
  return engine;
}

/** A run that goes through the job queue, which needs both schemas. */
async function runQueued(store) {
  const engine = await opened({ store, definitions: [nap], queues: { q: {} } });
  return (await engine.start(nap, "hello", { queue: "q" })).result();
}

describe.skipIf(lacksPostgres())("opening a PostgreSQL store", () => {
  test("workers that start together create it once", async () => {
    const { url } = unusedSchema();
    expect(await Promise.all([1, 2, 3, 4].map(() => runQueued(url)))).toEqual(Array(4).fill("hello"));
  });

  test("an owner migrates it, and a role that cannot create anything then works in it", async () => {
    const { url, schema } = unusedSchema();
    await expect(open({ store: `${url}&migrate=false` })).rejects.toMatchObject({ code: "store_missing" });
    expect(await sql("SELECT FROM pg_namespace WHERE nspname = $1", [schema])).toEqual([]);
    const { from, to } = await migratePostgresStore(url);
    expect([from, await migratePostgresStore(url)]).toEqual([0, { from: to, to }]);
    const schemas = `${schema}, ${schema}_jobs`;
    await sql(`CREATE ROLE ${schema}; GRANT USAGE ON SCHEMA ${schemas} TO ${schema};
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ${schemas} TO ${schema};
      GRANT USAGE ON ALL SEQUENCES IN SCHEMA ${schemas} TO ${schema}`);
    onTestFinished(() => sql(`DROP OWNED BY ${schema}; DROP ROLE ${schema}`).then(() => {}));
    expect(await runQueued(`${url}&migrate=false&options=-crole%3D${schema}`)).toBe("hello");
  });

  test("a role that was given the two schemas, and cannot create others, sets it up", async () => {
    const { url, schema } = unusedSchema();
    await sql(`CREATE ROLE ${schema}; CREATE SCHEMA AUTHORIZATION ${schema};
      CREATE SCHEMA ${schema}_jobs AUTHORIZATION ${schema}`);
    onTestFinished(() => sql(`DROP OWNED BY ${schema} CASCADE; DROP ROLE ${schema}`).then(() => {}));
    expect(await runQueued(`${url}&options=-crole%3D${schema}`)).toBe("hello");
  });

  test("one that has never had a job takes mail from a process that may create nothing", async () => {
    const { url } = unusedSchema();
    const ask = workflow({ name: "ask", run: (ctx) => ctx.signal("go") });
    const run = await (await opened({ store: url, recover: "started" })).start(ask);
    await run.wait({ until: "parked" });
    await (await opened({ store: url, recover: false, create: false })).run(run.id).signal("go", 1);
    expect(await run.result()).toBe(1);
  });

  test("one from a newer version is refused untouched", async () => {
    const { url, schema } = unusedSchema();
    await (await openPostgresStore(url)).close();
    await sql(`UPDATE ${schema}.keelson_format SET format = 999`);
    await expect(open({ store: url })).rejects.toMatchObject({ code: "store_too_new" });
    await expect(migratePostgresStore(url)).rejects.toMatchObject({ code: "store_too_new" });
    expect(await sql(`TABLE ${schema}.keelson_format`)).toEqual([{ format: 999 }]);
  });

  test("a schema with someone else's tables is refused untouched", async () => {
    const { url, schema } = unusedSchema();
    await sql(`CREATE SCHEMA ${schema}; CREATE TABLE ${schema}.runs (id integer)`);
    await expect(open({ store: url })).rejects.toMatchObject({ code: "store_foreign" });
    expect(await sql("SELECT tablename FROM pg_tables WHERE schemaname = $1", [schema])).toEqual([
      { tablename: "runs" },
    ]);
  });

  test("stores in two schemas share the caller's pool of one, which outlives them", async () => {
    const pool = new pg.Pool({ connectionString: postgresUrl, max: 1 });
    const stores = [];
    for (const { schema } of [newPostgresStore(), newPostgresStore()])
      stores.push(await openPostgresStore(pool, { schema }));
    const engine = await open({ store: stores[0], definitions: [nap], queues: { q: {} } });
    expect(await (await engine.start(nap, "hello", { queue: "q" })).result()).toBe("hello");
    expect(await stores[1].runs({ limit: 1 })).toEqual([]);
    await engine.close();
    for (const store of stores) await store.close();
    expect((await pool.query("SELECT 1 AS one")).rows).toEqual([{ one: 1 }]);
    await pool.end();
  });

  test("every kind of commit is synced, on a connection that is set not to", async () => {
    const { url, schema } = unusedSchema();
    const engine = await opened({ store: `${url}&options=-csynchronous_commit%3Doff` });
    await sql(`CREATE TABLE ${schema}.seen (setting text);
      CREATE FUNCTION ${schema}.see() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN INSERT INTO ${schema}.seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
      CREATE CONSTRAINT TRIGGER see AFTER INSERT ON ${schema}.entries INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION ${schema}.see()`);
    const run = async () => (await engine.start(nap, "hello")).result();
    await run();
    await Promise.all([run(), run()]);
    expect(await sql(`SELECT DISTINCT setting FROM ${schema}.seen`)).toEqual([{ setting: "on" }]);
  });

  test("a worker whose clock is years ahead leaves a live lease alone", async () => {
    const { url } = newPostgresStore();
    const [entered, finish] = [gate(), gate()];
    const hold = () => {
      entered.open();
      return finish.opened;
    };
    const slow = workflow({ name: "slow", run: (ctx) => ctx.step("write", hold) });
    const run = await (await opened({ store: url, definitions: [slow] })).start(slow);
    await entered.opened;
    const ahead = await opened({
      store: url,
      definitions: [slow],
      clock: testClock({ start: new Date("2999-01-01") }),
    });
    expect(await ahead.run(run.id).state()).toMatchObject({ status: "running" });
    finish.open("done");
    expect(await run.wait()).toMatchObject({ status: "completed", output: "done" });
  });

  test.for([
    ["a missing database", "store_unreachable", () => Object.assign(new URL(postgresUrl), { pathname: "/none" }).href],
    ["no server", "store_unavailable", async () => `postgres://app:hunter2@127.0.0.1:${await freePort()}/app`],
    ["a password that is not encoded", "invalid_store", () => "postgres://app:1/hunter2@127.0.0.1/app"],
    ["a password with a question mark", "invalid_store", () => "postgres://127.0.0.1:1?hunter2@127.0.0.1/app"],
    ["a password with ? and =", "invalid_store", () => "postgres://127.0.0.1:1?a=hunter2@127.0.0.1/app"],
    ["a misspelt parameter", "invalid_store", () => `${postgresUrl}?shema=orders`],
    ["a parameter in the wrong case", "invalid_store", () => `${postgresUrl}?poolsize=4`],
    ["a space before the URL", "invalid_store", () => " postgres://app:hunter2@127.0.0.1/app"],
    ["a missing slash", "invalid_store", () => "postgres:/app:hunter2@127.0.0.1/app"],
    ["a JDBC URL", "invalid_store", () => "jdbc:postgresql://127.0.0.1/app?password=hunter2"],
    ["keywords in place of a URL", "invalid_store", () => "host=/none/socket user=app password=hunter2"],
    ["a schema that is not a name", "invalid_store", () => `${postgresUrl}?schema=my-runs`],
    ["an empty pool", "invalid_store", () => `${postgresUrl}?poolSize=0`],
  ])("%s is named, and the password is not", async ([, code, url]) => {
    const error = await open({ store: await url() }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code, hint: expect.any(String) });
    expect(`${error.message} ${error.hint}`).not.toContain("hunter2");
  });
});
