// Compares the built package's exports, flags and routes with surface.txt. `--write` records them.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { open, workflow } from "keelson";
import { createHandler } from "keelson/server";
import { memoryStore } from "keelson/testing";
import { VERBS } from "../dist/cli/verbs.js";

/** Types as well as values, so it reads the declarations. */
function exportsOf(file) {
  const text = readFileSync(file.replace(/\.[jt]s$/, ".d.ts"), "utf8");
  return [
    ...[...text.matchAll(/^export (?:type )?\* from "(.+)"/gm)].flatMap(([, from]) =>
      exportsOf(join(dirname(file), from)),
    ),
    ...[...text.matchAll(/^export (?:type )?\{([^}]*)\}/gm)].flatMap(
      ([, names]) => names.match(/\w+(?=\s*(,|$))/g) ?? [],
    ),
    ...[...text.matchAll(/^export (?:declare )?(?:function|const|class|interface|type) (\w+)/gm)].map(
      ([, name]) => name,
    ),
  ];
}

const membersOf = (file) => readFileSync(file, "utf8").match(/(?<=^ {4}(readonly )?)\w+(?=[(<:])/gm);
const flagsOf = (options = []) => options.map(({ flags }) => flags);
const lines = [];
const list = (prefix, items) => lines.push(...[...new Set(items)].sort().map((item) => `${prefix} ${item}`.trim()));

for (const [subpath, file] of Object.entries(JSON.parse(readFileSync("package.json", "utf8")).exports)) {
  if (file.endsWith(".js")) list(`export keelson${subpath.slice(1)}`, exportsOf(file));
}
const engine = await open({ store: await memoryStore() });
const methodsOf = (object, file) => membersOf(file).filter((name) => name in object && name !== "constructor");
list("engine", methodsOf(engine, "dist/engine/engine.d.ts"));
list("run", methodsOf(engine.run(""), "dist/engine/handle.d.ts"));
list("ctx", await (await engine.start(workflow({ name: "surface", run: (ctx) => Object.keys(ctx) }))).result());

list("cli", String(execFileSync(process.execPath, ["bin/keelson.js", "--help"])).match(/(?<=^ {2}(-\w, )?)--[\w-]+/gm));
for (const { name, load } of VERBS) {
  const verb = await load();
  list(`cli ${name}`, [Object.keys(verb.arguments ?? {}).join(" "), ...flagsOf(verb.options)]);
}

const { paths } = await (await createHandler(engine)(new Request("http://localhost/v1/openapi.json"))).json();
list(
  "route",
  Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${path} ${method.toUpperCase()}`),
  ),
);

if (process.argv.includes("--write")) writeFileSync("surface.txt", `${lines.join("\n")}\n`);
const recorded = readFileSync("surface.txt", "utf8").trimEnd().split("\n");
const differences = [
  ...recorded.filter((line) => !lines.includes(line)).map((line) => `gone, which breaks users: ${line}`),
  ...lines.filter((line) => !recorded.includes(line)).map((line) => `new, so run this with --write: ${line}`),
];
console.log(
  differences.length > 0 ? differences.join("\n") : `${lines.length} exports, flags and routes are as listed`,
);
process.exit(differences.length > 0 ? 1 : 0);
