import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { aesGcm, open, tool, workflow } from "keelson";
import { describe, expect, onTestFinished, test } from "vitest";
import { Database } from "../../src/store/sqlite/database.ts";
import { gate, world } from "../support/engine.ts";

function folder() {
  const dir = mkdtempSync(join(tmpdir(), "keelson-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return {
    path: (name) => join(dir, name),
    bytes: () => Buffer.concat(readdirSync(dir).map((name) => readFileSync(join(dir, name)))),
    async open(options = {}) {
      const engine = await open({ store: join(dir, "runs.db"), ...options });
      onTestFinished(() => engine.close());
      return engine;
    },
  };
}

const echo = workflow({
  name: "echo",
  run: async (ctx, input) => [
    await ctx.step("copy", () => input),
    await ctx.suspend({ reason: `About ${input.slice(0, 20)}` }),
  ],
});
async function finish(run, answer = "yes") {
  await run.resume((await run.wait()).requests[0].id, answer);
  return run.result();
}

describe("a codec", () => {
  const [oldKey, newKey] = [1, 2].map((byte) => Buffer.alloc(32, byte).toString("base64"));

  test("leaves no input, result, answer or large value readable on disk, across a rotation", async () => {
    const { open, bytes } = folder();
    const large = "patient record ".repeat(30_000);
    const before = await open({ codec: aesGcm([oldKey]) });
    const { id } = await before.start(echo, large);
    await before.run(id).wait();
    await before.close();
    const after = await open({ codec: aesGcm([newKey, oldKey]), definitions: [echo] });
    expect(await finish(after.run(id), "diagnosis")).toEqual([large, "diagnosis"]);
    expect((await after.verify()).problems).toEqual([]);
    await expect(open({ codec: aesGcm([newKey]) })).rejects.toMatchObject({ code: "codec_key" });
    expect(["patient", "diagnosis", "echo"].filter((text) => bytes().includes(text))).toEqual(["echo"]);
  });

  test("can be turned on later, after which a missing codec or key is refused at open", async () => {
    const { open } = await world();
    const { id } = await (await open({ recover: false })).start(echo, "plain");
    expect(await finish((await open({ codec: aesGcm([oldKey]), definitions: [echo] })).run(id))).toEqual([
      "plain",
      "yes",
    ]);
    await expect(open()).rejects.toMatchObject({ code: "codec_required" });
    await expect(open({ codec: aesGcm([newKey]) })).rejects.toMatchObject({ code: "codec_key" });
  });

  test("notices a changed byte, and refuses a short key", () => {
    const codec = aesGcm([oldKey]);
    const stored = codec.encode(Buffer.from("hello"));
    stored[30] ^= 1;
    expect(() => codec.decode(stored)).toThrow(/changed or damaged/);
    expect(() => aesGcm(["password"])).toThrow(/Key 1 is not 32 bytes/);
  });
});

test("a secret that a tool echoes reaches no file or export, and a resumed tool gets its new value", async () => {
  const { open, bytes } = folder();
  const used = [];
  const login = tool({
    name: "login",
    effect: "read",
    retry: { attempts: 2, backoff: 0 },
    async execute(_, call) {
      const token = await call.secret("TOKEN");
      used.push(token);
      throw new Error(`401 for ${token}`, {
        cause: { url: `/?t=${encodeURIComponent(token)}`, basic: btoa(`me:${token}`) },
      });
    },
  });
  const sync = workflow({
    name: "sync",
    run: async (ctx) => {
      const first = await ctx.call(login, null).catch((error) => error.message);
      await ctx.suspend({ reason: first });
      await ctx.call(login, null);
    },
  });
  const secrets = ["made/up old secret", "made/up new secret"];
  const before = await open({ secrets: () => secrets[0] });
  const { id } = await before.start(sync);
  expect((await before.run(id).wait()).reason).toBe("401 for [secret TOKEN]");
  let seen = bytes().toString("latin1");
  await before.close();
  const run = (await open({ secrets: () => secrets[1], definitions: [sync] })).run(id);
  await expect(finish(run)).rejects.toThrow("401 for [secret TOKEN]");
  expect([...new Set(used)]).toEqual(secrets);
  for await (const { text } of run.events()) seen += text;
  seen += bytes().toString("latin1");
  expect(seen).not.toMatch(/made(\/|%2F)up|bWFkZS91cC/);
});

test("a secret that a tool keeps from an earlier run is still removed, from text and from bytes", async () => {
  const engine = await (await world()).open({ secrets: () => "made-up-token" });
  let token;
  const execute = async (call) => {
    token ??= await call.secret("TOKEN");
    return [`got ${token}`, Buffer.from(`got ${token}`)];
  };
  const fetching = workflow({ name: "fetching", run: (ctx) => ctx.step("fetch", execute) });
  await (await engine.start(fetching)).result();
  expect((await (await engine.start(fetching)).result()).map(String)).toEqual([
    "got [secret TOKEN]",
    "got *************",
  ]);
});

test("a backup of a live store resumes its runs, and replaces no file", async () => {
  const { open, path } = folder();
  const live = await open();
  const run = await live.start(echo, "saved");
  await run.wait();
  await live.backup(path("copy.db"));
  await expect(live.backup(path("copy.db"))).rejects.toMatchObject({ code: "invalid_backup" });
  const copy = await open({ store: path("copy.db"), definitions: [echo] });
  expect(await finish(copy.run(run.id))).toEqual(["saved", "yes"]);
  expect((await run.state()).status).toBe("suspended");
});

test("verify finds a changed event, and rebuilds a wrong summary", async () => {
  const { open, path } = folder();
  const engine = await open();
  for (const id of ["edited", "stale"]) await finish(await engine.start(echo, id, { id }));
  const database = new Database(path("runs.db"));
  database.exec(`UPDATE entries SET texts = replace(texts, 'yes', 'no') WHERE run = 1;
    UPDATE runs SET status = 'failed', result = NULL WHERE id = 'stale'`);
  database.close();
  expect((await engine.verify({ repair: true })).problems).toMatchObject([
    { runId: "edited", code: "chain_broken", message: expect.stringContaining("position 4") },
    { runId: "stale", code: "stale_summary", repaired: true },
  ]);
  expect(await engine.run("stale").result()).toEqual(["stale", "yes"]);
});

test("verify finds that the last steps of a run with an owner are missing", async () => {
  const { open, path } = folder();
  const engine = await open();
  const [reached, finished] = [gate(), gate()];
  const run = async (ctx) => {
    await ctx.step("first", () => 1);
    await ctx.step("second", () => reached.open() ?? finished.opened);
  };
  await engine.start(workflow({ name: "cut", run }), null, { id: "cut" });
  await reached.opened;
  const database = new Database(path("runs.db"));
  database.exec("DELETE FROM entries WHERE until > 2");
  database.close();
  expect((await engine.verify()).problems).toMatchObject([{ runId: "cut", code: "chain_broken" }]);
  finished.open();
});

test("prune deletes old trees and their blobs, and keeps what a live run, a fork or a key needs", async () => {
  const { open, clock } = await world();
  const engine = await open();
  const pay = tool({ name: "pay", idempotencyKey: "order", execute: () => "paid" });
  const keyed = workflow({ name: "keyed", run: (ctx) => ctx.call(pay, { order: 7 }) });
  const leaf = workflow({ name: "leaf", run: () => 1 });
  const parent = workflow({
    name: "parent",
    run: async (ctx, waits) => (await ctx.child(leaf, null)) && waits && ctx.signal("go"),
  });
  await finish(await engine.start(echo, "x".repeat(300_000), { id: "large" }));
  await finish(await engine.start(echo, "origin", { id: "origin" }));
  await engine.run("origin").fork({ position: 3, id: "fork" });
  await engine.run("fork").wait();
  await (await engine.start(keyed, null, { id: "keyed" })).result();
  await (await engine.start(parent, false, { id: "tree" })).result();
  await (await engine.start(parent, true, { id: "live" })).wait({ until: "parked" });
  await clock.advance("40d");
  await (await engine.start(leaf, null, { id: "recent" })).result();

  const plan = await engine.prune({ olderThan: "30d", dryRun: true });
  expect(plan.runs).toEqual(["tree", expect.any(String), "large"]);
  expect(plan.kept.map(({ runId }) => runId)).toEqual(["origin", "keyed"]);
  expect((await engine.list()).runs).toHaveLength(9);
  expect(await engine.prune({ olderThan: "30d" })).toEqual({ ...plan, blobs: 1 });
  expect((await engine.prune({ olderThan: "30d", expireKeysAfter: "35d" })).runs).toEqual(["keyed"]);
  expect(await engine.verify()).toMatchObject({ runs: 5, problems: [] });
  expect(await finish(engine.run("fork"))).toEqual(["origin", "yes"]);
});
