import { mkdirSync, symlinkSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { workspace } from "../cli/support.ts";

const here = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

test.for([
  ["workflow", { cents: 500 }],
  ["agent", { approved: true }],
  ["flow", { decision: "refund" }],
])("the %s project runs by the printed commands, and passes its crash test", async ([kind, answer]) => {
  const { keelson, shell, path, lines } = workspace();
  const { next } = (await keelson("init", kind, "--json")).json;
  mkdirSync(path("node_modules"));
  symlinkSync(here(""), path("node_modules/keelson"));
  symlinkSync(here("node_modules/zod"), path("node_modules/zod"));

  expect((await shell(`${next[1].replace("npx ", "")} --id first`)).code).toBe(3);
  expect((await keelson("resume", "first", "--input", JSON.stringify(answer))).code).toBe(0);
  expect(lines("refunds.txt")).toHaveLength(1);
  const tested = await shell(next[2].replace("npx jiti", `"$0" '${here("node_modules/.bin/jiti")}'`));
  expect([tested.code, tested.stdout]).toEqual([0, expect.stringContaining("pass 1")]);
});

test("init replaces nothing", async () => {
  const { keelson, write, read } = workspace();
  write("tools.ts", "mine");
  expect((await keelson("init", "--json")).json.error.code).toBe("file_exists");
  expect([read("tools.ts"), read("workflow.ts")]).toEqual(["mine", ""]);
});
