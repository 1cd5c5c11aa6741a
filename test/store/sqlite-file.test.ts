import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { DatabaseSync } from "@photostructure/sqlite";
import { open, workflow } from "keelson";
import { beforeEach, expect, test } from "vitest";

const count = workflow({
  name: "count",
  run: async (ctx) => {
    for (let step = 0; step < 50; step++) await ctx.step("note", () => "x".repeat(500));
  },
});

let folder;
let path;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "keelson-"));
  path = join(folder, "runs.db");
  return () => rmSync(folder, { recursive: true });
});

function direct(statement) {
  const database = new DatabaseSync(path);
  try {
    return { ...database.prepare(statement).get() };
  } finally {
    // The binding closes only once its statements are collected, and until then the WAL would stay.
    database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    database.close();
  }
}

async function makeStore() {
  const engine = await open({ store: path, definitions: [count] });
  await (await engine.start(count, undefined, { id: "r" })).result();
  await engine.close();
}

async function expectRefusedUntouched(code) {
  const stored = () => Buffer.concat([path, `${path}-wal`].filter(existsSync).map((file) => readFileSync(file)));
  const before = stored();
  await expect(open({ store: path })).rejects.toMatchObject({ code, message: expect.stringContaining(path) });
  expect(stored().equals(before)).toBe(true);
}

test.for(["missing", "empty"])("a file that is %s is migrated to the present format, in WAL mode", async (state) => {
  if (state === "empty") writeFileSync(path, "");
  await makeStore();
  expect(direct("PRAGMA user_version").user_version).toBeGreaterThanOrEqual(1);
  expect(direct("PRAGMA journal_mode")).toEqual({ journal_mode: "wal" });
});

test("opening a store that is up to date changes nothing", async () => {
  await makeStore();
  const before = readFileSync(path);
  const engine = await open({ store: path, recover: false });
  expect(await engine.run("r").state()).toMatchObject({ status: "completed" });
  await engine.close();
  expect(readFileSync(path).equals(before)).toBe(true);
});

test("a store from a newer version is refused untouched", async () => {
  await makeStore();
  direct("PRAGMA user_version = 999");
  await expectRefusedUntouched("store_too_new");
});

test.for(["CREATE TABLE runs (id)", "PRAGMA application_id = 7", "PRAGMA user_version = 1"])(
  "another program's database is refused untouched: %s",
  async (statement) => {
    direct(statement);
    await expectRefusedUntouched("store_foreign");
  },
);

test("a file that is not a database is refused untouched", async () => {
  writeFileSync(path, "order,cents\nA-17,500\n".repeat(100));
  await expectRefusedUntouched("store_foreign");
});

test.for([
  { damage: "cut short", apply: (bytes) => bytes.subarray(0, bytes.length / 2) },
  { damage: "overwritten in its schema", apply: (bytes) => bytes.fill(0xff, 100, 4096) },
])("a store that was $damage is refused untouched", async ({ apply }) => {
  await makeStore();
  writeFileSync(path, apply(readFileSync(path)));
  await expectRefusedUntouched("store_corrupt");
});

test("damage deep in a store is named when it is met", async () => {
  await makeStore();
  const { rootpage: page, page_size: size } = direct(
    "SELECT * FROM sqlite_schema, pragma_page_size WHERE name = 'entries'",
  );
  writeFileSync(path, readFileSync(path).fill(0xff, (page - 1) * size, page * size));
  const engine = await open({ store: path, recover: false });
  const { problems } = await engine.verify();
  await engine.close();
  expect(problems).toMatchObject([{ runId: "r", code: "store_corrupt" }]);
});

test.for(["no/such/folder/runs.db", "."])("a path that cannot be a file is refused: %s", async (name) => {
  await expect(open({ store: join(folder, name) })).rejects.toMatchObject({ code: "store_unreachable" });
});

test("processes that create and share one file execute each step once", async () => {
  const program = `
    import { appendFileSync } from "node:fs";
    import { open, workflow } from "keelson";
    const [store, effects] = process.argv.slice(1);
    const job = workflow({
      name: "job",
      run: async (ctx, id) => {
        for (let step = 0; step < 5; step++) await ctx.step("write", () => appendFileSync(effects, id + "/" + step + "\\n"));
      },
    });
    const engine = await open({ store, definitions: [job], concurrency: 3 });
    await Promise.all(Array.from({ length: 30 }, async (_, id) => (await engine.start(job, id, { id: "r" + id })).result()));
    await engine.close();`;
  const effects = join(folder, "effects.txt");
  const start = () => promisify(execFile)(process.execPath, ["--input-type=module", "-e", program, path, effects]);
  const outputs = await Promise.all([start(), start(), start(), start()]);
  expect(outputs.map(({ stderr }) => stderr).join("")).not.toContain("Keelson");
  const lines = readFileSync(effects, "utf8").trimEnd().split("\n");
  expect([lines.length, new Set(lines).size]).toEqual([150, 150]);
  const engine = await open({ store: path, recover: false });
  expect(await engine.verify()).toMatchObject({ runs: 30, problems: [] });
  await engine.close();
});
