import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { workspace } from "../test/cli/support.ts";
import { dataPath } from "./data.ts";

const read = (file) => readFileSync(dataPath("salvor", file), "utf8");
const EMPTY = "logs/empty.json";
const logs = readdirSync(dataPath("salvor", "logs")).map((file) => `logs/${file}`);

/** Drops white space outside strings, with no JSON reader that could share a fault with ours. */
const compact = (text) => text.replace(/("(?:[^"\\]|\\.)*")|\s+/g, "$1");

test("a log without events names no run, and is refused", async () => {
  const { json } = await workspace().keelson("import", dataPath("salvor", EMPTY), "--json");
  expect(json.error).toMatchObject({ code: "malformed_log", message: "The log has no events." });
});

test.concurrent.for([...logs.filter((file) => file !== EMPTY), "wire/hero.json", "wire/parked_and_terminal.json"])(
  "%s goes through import, export and replay byte for byte",
  async (file, { onTestFinished }) => {
    const sh = workspace({}, onTestFinished);
    const imported = await sh.keelson("import", dataPath("salvor", file), "--json");
    expect(imported).toMatchObject({ code: 0, stderr: "" });
    const { id } = imported.json;
    const exported = await sh.keelson("export", id);
    expect(`[${exported.stdout.trimEnd().split("\n")}]`).toBe(compact(read(file)));
    expect(await sh.keelson("history", id)).toMatchObject({ code: 0, stderr: "" });
    if (!logs.includes(file)) return;
    const states = await sh.keelson("replay", id, "--each", "--json");
    expect(states.stdout).toBe(read(file.replace("logs/", "expected/").replace(".json", ".jsonl")));
  },
);
