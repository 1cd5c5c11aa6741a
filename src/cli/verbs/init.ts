import { existsSync, readFileSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { Option } from "commander";
import { KeelsonError } from "../../log/errors.ts";
import { indented, shellWord } from "../text.ts";
import { EXIT, usageError, type Verb } from "../verb.ts";

interface Manifest {
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
}

const PACKAGE = fileURLToPath(new URL("../../../", import.meta.url));
const COMPILER_OPTIONS = {
  strict: true,
  module: "nodenext",
  types: ["node"],
  allowImportingTsExtensions: true,
  noEmit: true,
  skipLibCheck: true,
};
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
      files.set(name, await readFile(join(PACKAGE, "templates", name), "utf8"));
    await refuseToReplace(dir, files);
    const install = installCommand(dir);
    if (!existsSync(join(dir, "package.json"))) files.set("package.json", manifest(test));
    if (!existsSync(join(dir, "tsconfig.json")))
      files.set("tsconfig.json", jsonFile({ compilerOptions: COMPILER_OPTIONS }));
    if (!existsSync(join(dir, ".gitignore"))) files.set(".gitignore", "node_modules\nkeelson.db*\nrefunds.txt\n");

    await mkdir(dir, { recursive: true });
    for (const [name, text] of files) await writeFile(join(dir, name), text);
    const next = [
      ...(dir === "." ? [] : [`cd ${shellWord(dir)}`]),
      ...(install === undefined ? [] : [install]),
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

function installCommand(dir: string): string | undefined {
  if (!existsSync(join(dir, "package.json"))) return "npm install";
  const listed = dependenciesOf(dir);
  const missing = [
    ...("keelson" in listed ? [] : [shellWord(`keelson@${keelsonSource()}`)]),
    ...["zod", "jiti", "@types/node"].filter((name) => !(name in listed)),
  ];
  return missing.length === 0 ? undefined : `npm install ${missing.join(" ")}`;
}

function manifest(test: string): string {
  const { zod, jiti, "@types/node": nodeTypes } = dependenciesOf(PACKAGE);
  return jsonFile({
    private: true,
    type: "module",
    scripts: { test: `jiti ${test}` },
    dependencies: { keelson: keelsonSource(), zod },
    devDependencies: { "@types/node": nodeTypes, jiti },
  });
}

/** Where this copy was installed from. A bare version would ask the registry for what may be a tarball or a clone. */
function keelsonSource(): string {
  const installer = resolve(PACKAGE, "../..");
  const source = dependenciesOf(installer).keelson ?? `file:${PACKAGE}`;
  return source.startsWith("file:") ? `file:${resolve(installer, source.slice("file:".length))}` : source;
}

function dependenciesOf(dir: string): Record<string, string> {
  const path = join(dir, "package.json");
  if (!existsSync(path)) return {};
  try {
    const found: Manifest = JSON.parse(new TextDecoder().decode(readFileSync(path)));
    return { ...found.devDependencies, ...found.dependencies };
  } catch (error) {
    throw new KeelsonError("invalid_file", {
      message: `${path} cannot be read, so nothing was written: ${(error as Error).message}`,
      hint: "Correct it, or choose another folder with --dir.",
    });
  }
}

function jsonFile(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
