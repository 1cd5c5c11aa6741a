import { randomBytes } from "node:crypto";
import { open, workflow } from "keelson";
import { expect, test } from "vitest";
import { quickScene, quickWorkspace, WORKFLOWS } from "./support.ts";

const ids = ({ json }) => json.runs.map(({ id }) => id);

quickScene("prune deletes only what has ended, and a backup keeps it", async (sh) => {
  await sh.keelson("run", WORKFLOWS, "--name", "echo", "--id", "done");
  await sh.keelson("run", WORKFLOWS, "--name", "review", "--id", "open");
  expect((await sh.keelson("backup", "copy.db")).code).toBe(0);
  expect((await sh.keelson("prune", "--older-than", "0s", "--dry-run")).stdout).toBe("done\nWould delete 1 run.\n");
  expect((await sh.keelson("prune", "--older-than", "0s", "--json")).json.runs).toEqual(["done"]);
  expect(ids(await sh.keelson("list", "--json"))).toEqual(["open"]);
  expect(ids(await sh.keelson("list", "--json", "--store", "copy.db"))).toEqual(["open", "done"]);
});

test("KEELSON_KEYS encrypts what a run stores, and reading needs the keys", async () => {
  const sh = quickWorkspace({ KEELSON_KEYS: randomBytes(32).toString("base64") });
  await sh.keelson("run", WORKFLOWS, "--name", "echo", "--id", "r", "--input", '"diagnosis"');
  expect(sh.read("keelson.db") + sh.read("keelson.db-wal")).not.toContain("diagnosis");
  expect((await sh.keelson("history", "r")).stdout).toContain("diagnosis");
  expect((await sh.shell("KEELSON_KEYS= keelson history r")).code).toBe(70);
});

quickScene("an application's schedules are listed, and an answer to its run is left for it to pick up", async (sh) => {
  const ask = workflow({ name: "ask", run: (ctx) => ctx.suspend({ reason: "Which?" }) });
  const options = { store: sh.path("keelson.db"), schedules: [{ name: "yearly", cron: "0 0 1 1 *", definition: ask }] };
  const before = await open(options);
  await (await before.start(ask, undefined, { id: "r" })).wait();
  await before.close();
  expect((await sh.keelson("schedules")).stdout).toMatch(/yearly +0 0 1 1 \* +UTC +ask +\d{4}-01-01T00:00:00Z/);
  const answered = await sh.keelson("resume", "r", "--input", '"blue"', "--json");
  expect(answered).toMatchObject({ code: 3, json: { status: "queued", next: ["keelson resume r FILE"] } });
  const after = await open(options);
  expect(
    await after
      .run("r")
      .result()
      .finally(() => after.close()),
  ).toBe("blue");
});
