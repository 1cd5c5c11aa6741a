import { randomBytes } from "node:crypto";
import { aesGcm, open, tool, workflow } from "keelson";
import { describe, expect, onTestFinished, test } from "vitest";
import { copyStores } from "../../src/engine/copy.ts";
import { workspace } from "../cli/support.ts";
import * as keelson from "../release/everything.ts";
import { finishAll, INPUTS, parkedDefinitions } from "../release/parked.js";
import { eventsOf, gate } from "../support/engine.ts";
import { lacksPostgres, newPostgresStore, sql, unusedSchema } from "../support/postgres.ts";

async function withEngine(options, work) {
  const engine = await open(options);
  return Promise.resolve(work(engine)).finally(() => engine.close());
}

async function snapshot(engine) {
  const { runs } = await engine.list({ limit: 1000 });
  return Promise.all(runs.map(async ({ id }) => [await engine.run(id).state(), await eventsOf(engine.run(id))]));
}

function shop() {
  const sent = [];
  const pay = tool({ name: "pay", idempotencyKey: "order", execute: ({ order }) => sent.push(order) });
  const ask = workflow({ name: "ask", run: (ctx) => ctx.suspend({ reason: "Go on?" }) });
  const order = workflow({
    name: "order",
    async run(ctx, id) {
      await ctx.call(pay, { order: id });
      const large = await ctx.step("large", () => "x".repeat(300_000));
      for (let step = 0; step < 110; step++) await ctx.step("look", () => step, { effect: "read" });
      return [large.length, await ctx.signal("first"), await ctx.child(ask), await ctx.signal("second")];
    },
  });
  const nap = workflow({ name: "nap", run: (ctx) => ctx.sleep("1d") });
  const repay = workflow({ name: "repay", run: (ctx, id) => ctx.call(pay, { order: id }) });
  return { sent, order, nap, repay, definitions: [order, nap, repay] };
}

describe.skipIf(lacksPostgres())("keelson copy", () => {
  test("moves a store to PostgreSQL and back, and its parked runs carry on without repeating a write", async () => {
    const sh = workspace();
    const { url } = unusedSchema();
    const { sent, order, nap, repay, definitions } = shop();
    await withEngine({ store: sh.path("old.db") }, async (engine) => {
      const run = await engine.start(order, "A", { id: "parked", labels: { team: "x" } });
      await run.signal("first", 1, { key: "k" });
      await run.wait();
      await (await engine.start(nap)).wait({ until: "parked" });
      await (await engine.start(repay, "B")).result();
    });
    const before = await withEngine({ store: sh.path("old.db"), recover: false }, async (engine) => {
      await engine.start(repay, "A", { id: "queued" });
      await engine.run("parked").signal("second", 2);
      return snapshot(engine);
    });
    expect((await sh.keelson("migrate", "--store", url)).stdout).toContain("has been created");
    const copied = await sh.keelson("copy", "old.db", url, "--json");
    expect(copied).toMatchObject({ code: 0, json: { runs: 5, unfinished: 4 } });
    expect(copied.stderr).toContain("new store only");
    await copyStores(url, sh.path("back.db"));
    for (const store of [url, sh.path("back.db"), sh.path("old.db")]) {
      expect(await withEngine({ store, recover: false }, snapshot)).toEqual(before);
    }
    await withEngine({ store: url, definitions }, async (engine) => {
      const run = engine.run("parked");
      expect(await run.signal("first", 9, { key: "k" })).toEqual({ duplicate: true });
      await run.resume((await run.wait()).requests[0].id, "yes");
      expect([await run.result(), await engine.run("queued").result()]).toEqual([[300_000, 1, "yes", 2], 1]);
      expect((await engine.verify()).problems).toEqual([]);
    });
    expect(sent).toEqual(["A", "B"]);
  });

  test("a parked workflow, agent, graph and flow end alike in the source, in the copy and in the copy of that", async () => {
    const sh = workspace();
    const stores = [sh.path("old.db"), newPostgresStore().url, sh.path("back.db")];
    await withEngine({ store: stores[0] }, async (engine) => {
      for (const definition of await parkedDefinitions(keelson, [])) {
        await (await engine.start(definition, INPUTS[definition.name], { id: definition.name })).wait();
      }
    });
    await copyStores(stores[0], stores[1]);
    await copyStores(stores[1], stores[2]);
    const expected = await finishAll(keelson, stores[0]);
    expect(expected.sent.length).toBeGreaterThan(0);
    for (const copy of stores.slice(1)) expect(await finishAll(keelson, copy)).toEqual(expected);
  });

  test("notices a copy that differs, and leaves its runs where no worker takes them", async () => {
    const sh = workspace();
    const { url, schema } = unusedSchema();
    const { nap } = shop();
    await withEngine({ store: sh.path("old.db") }, async (engine) =>
      (await engine.start(nap)).wait({ until: "parked" }),
    );
    await withEngine({ store: url }, () => {});
    await sql(`CREATE FUNCTION ${schema}.spoil() RETURNS trigger LANGUAGE plpgsql
      AS $$ BEGIN NEW.text := NEW.text || ' '; RETURN NEW; END $$;
      CREATE TRIGGER spoil BEFORE INSERT ON ${schema}.entries FOR EACH ROW EXECUTE FUNCTION ${schema}.spoil()`);
    await expect(copyStores(sh.path("old.db"), url)).rejects.toMatchObject({ code: "copy_mismatch" });
    expect(await sql(`SELECT owner FROM ${schema}.runs`)).toEqual([{ owner: "keelson copy" }]);
    await expect(copyStores(sh.path("old.db"), url)).rejects.toMatchObject({ code: "store_not_empty" });
  });

  test("refuses a store in use, and brings over an orphan with its write still in doubt", async () => {
    const sh = workspace();
    const { url, schema } = newPostgresStore();
    const entered = gate();
    const stuck = workflow({ name: "stuck", run: (ctx) => ctx.step("send", () => new Promise(entered.open)) });
    const engine = await open({ store: url, recover: "started", leaseMs: 600_000, onError() {} });
    onTestFinished(() => engine.close({ graceMs: 0 }));
    const { id } = await engine.start(stuck);
    await entered.opened;
    await expect(copyStores(url, sh.path("new.db"))).rejects.toMatchObject({ code: "store_in_use" });
    await sql(`UPDATE ${schema}.runs SET lease_until = 0, owner = 'elsewhere'`);
    await copyStores(url, sh.path("new.db"));
    const state = await withEngine({ store: sh.path("new.db"), definitions: [stuck] }, (copy) => copy.run(id).wait());
    expect(state.status).toBe("needs_reconciliation");
  });

  test("needs no key for an encrypted store, and with --reencrypt retires the old one", async () => {
    const [old, fresh] = [1, 2].map(() => randomBytes(32).toString("base64"));
    const sh = workspace({ KEELSON_KEYS: `${fresh},${old}` });
    const { url } = newPostgresStore();
    const { order } = shop();
    const before = await withEngine({ store: sh.path("old.db"), codec: aesGcm([old]) }, async (engine) => {
      await (await engine.start(order, "A")).wait({ until: "parked" });
      return snapshot(engine);
    });
    await copyStores(sh.path("old.db"), url);
    expect(await sh.keelson("copy", url, "new.db", "--reencrypt")).toMatchObject({ code: 0 });
    expect(await withEngine({ store: sh.path("new.db"), codec: aesGcm([fresh]) }, snapshot)).toEqual(before);
  });
});
