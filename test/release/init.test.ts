import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { workspace } from "../cli/support.ts";

const here = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

function link(path) {
  mkdirSync(path("node_modules"));
  symlinkSync(here(""), path("node_modules/keelson"));
  symlinkSync(here("node_modules/zod"), path("node_modules/zod"));
}

test.for([
  ["workflow", { cents: 500 }],
  ["agent", { approved: true }],
  ["flow", { decision: "refund" }],
])("the %s project runs by the printed commands, and passes its crash test", async ([kind, answer]) => {
  const { keelson, shell, path, lines } = workspace();
  const { next } = (await keelson("init", kind, "--json")).json;
  link(path);

  expect((await shell(`${next[1].replace("npx ", "")} --id first`)).code).toBe(3);
  expect((await keelson("resume", "first", "--input", JSON.stringify(answer))).code).toBe(0);
  expect(lines("refunds.txt")).toHaveLength(1);
  const tested = await shell(next[2].replace("npx jiti", `"$0" '${here("node_modules/.bin/jiti")}'`));
  expect([tested.code, tested.stdout]).toEqual([0, expect.stringMatching(/pass [12]/)]);
});

test("the starter flow is warned of on every run once its approval loses its guard", async () => {
  const { keelson, write, read, path } = workspace();
  await keelson("init", "flow");
  link(path);
  expect((await keelson("check", "refund.flow.yaml", "--json")).stdout).not.toContain("RF3");
  write("refund.flow.yaml", read("refund.flow.yaml").replace(/^handlers:\n.*\n/m, ""));
  const { stderr } = await keelson("run", "refund.flow.yaml", "--param", "order=A-17");
  expect(stderr).toContain("RF3007: If nobody answers approve in time");
});

test("init replaces nothing", async () => {
  const { keelson, write, read } = workspace();
  write("tools.ts", "mine");
  expect((await keelson("init", "--json")).json.error.code).toBe("file_exists");
  expect([read("tools.ts"), read("workflow.ts")]).toEqual(["mine", ""]);
});

test("a new project takes Keelson from where this copy came from", async () => {
  const { keelson, shell, write, read, path } = workspace();
  const source = (dir) => JSON.parse(read(`${dir}/package.json`)).dependencies.keelson;
  await keelson("init", "--dir", "from-clone");
  expect(source("from-clone")).toBe(`file:${here("").slice(0, -1)}`);

  for (const name of ["bin", "dist", "templates", "package.json"])
    cpSync(here(name), path(`node_modules/keelson/${name}`), { recursive: true });
  symlinkSync(here("node_modules"), path("node_modules/keelson/node_modules"));
  for (const [dir, listed, expected] of [
    ["from-tarball", "file:keelson.tgz", `file:${path("keelson.tgz")}`],
    ["from-git", "git+file:///keelson", "git+file:///keelson"],
  ]) {
    write("package.json", JSON.stringify({ dependencies: { keelson: listed } }));
    await shell(`"$0" node_modules/keelson/bin/keelson.js init --dir ${dir}`);
    expect(source(dir)).toBe(expected);
  }
});

test("in a project that exists, init keeps its settings and asks only for what is missing", async () => {
  const { keelson, write, read } = workspace();
  write("package.json", "{");
  expect((await keelson("init", "--json")).json.error.message).toContain("package.json cannot be read");
  expect(read("workflow.ts")).toBe("");

  const manifest = `\uFEFF${JSON.stringify({ dependencies: { keelson: "*", zod: "*" }, devDependencies: { jiti: "*" } })}`;
  write("package.json", manifest);
  write("tsconfig.json", "{}");
  expect((await keelson("init", "--json")).json.next[0]).toBe("npm install @types/node");
  expect([read("package.json"), read("tsconfig.json")]).toEqual([manifest, "{}"]);
});
