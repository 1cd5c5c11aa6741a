import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Option } from "commander";
import { KeelsonError } from "../../log/errors.ts";
import { indented, shellWord } from "../text.ts";
import { EXIT, usageError, type Verb } from "../verb.ts";

const TEMPLATES = new URL("../../../templates/", import.meta.url);
const PROJECTS = new Map([
  ["workflow", { files: ["workflow.ts"], run: `workflow.ts --input '{"order":"A-17"}'` }],
  ["agent", { files: ["agent.ts"], run: `agent.ts --input '"Order A-17 came in pieces."'` }],
  ["flow", { files: ["refund.flow.yaml", "keelson.config.ts"], run: "refund.flow.yaml --param order=A-17" }],
]);

export const verb: Verb<[string | undefined], { dir: string }> = {
  arguments: { "[kind]": "agent, workflow (the default) or flow" },
  options: [new Option("--dir <folder>", "where to write it").default(".")],
  examples: ["keelson init", "keelson init agent", "keelson init flow --dir refunds"],
  async run(cli, [kind = "workflow"], { dir }) {
    const project = PROJECTS.get(kind);
    if (project === undefined) throw usageError(`There is no "${kind}" project.`, "Choose agent, workflow or flow.");
    const test = `${kind}.test.ts`;
    const files = new Map<string, string>();
    for (const name of [...project.files, "tools.ts", test])
      files.set(name, await readFile(new URL(name, TEMPLATES), "utf8"));
    await refuseToReplace(dir, files);
    const isNew = !existsSync(join(dir, "package.json"));
    if (isNew) files.set("package.json", manifest(test));
    if (!existsSync(join(dir, ".gitignore"))) files.set(".gitignore", "node_modules\nkeelson.db*\nrefunds.txt\n");

    await mkdir(dir, { recursive: true });
    for (const [name, text] of files) await writeFile(join(dir, name), text);
    const next = [
      ...(dir === "." ? [] : [`cd ${shellWord(dir)}`]),
      isNew ? "npm install" : "npm install zod jiti",
      `npx keelson run ${project.run}`,
      `npx jiti ${test}`,
    ];
    const written = [...files.keys()];
    cli.output.result({ dir, files: written, next }, [
      `Wrote ${written.join(", ")}. Next:`,
      ...indented(next.join("\n")),
    ]);
    return EXIT.ok;
  },
};

async function refuseToReplace(dir: string, files: Map<string, string>): Promise<void> {
  for (const [name, text] of files) {
    const path = join(dir, name);
    if (!existsSync(path) || (await readFile(path, "utf8")) === text) continue;
    throw new KeelsonError("file_exists", {
      message: `${path} already exists, so nothing was written.`,
      hint: "Choose another folder with --dir.",
    });
  }
}

function manifest(test: string): string {
  const { version, dependencies } = createRequire(import.meta.url)("../../../package.json");
  const project = {
    private: true,
    type: "module",
    scripts: { test: `jiti ${test}` },
    dependencies: { keelson: `^${version}`, zod: dependencies.zod },
    devDependencies: { jiti: dependencies.jiti },
  };
  return `${JSON.stringify(project, null, 2)}\n`;
}
