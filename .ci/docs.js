// Type-checks every ts block of the manual, each as a module of its own, and the examples. Checks the manual's links.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

const OUT = ".docs-check";
const pages = [
  "README.md",
  "CONTRIBUTING.md",
  "SECURITY.md",
  "llms.txt",
  ...readdirSync("docs").map((name) => `docs/${name}`),
];

rmSync(OUT, { recursive: true, force: true });
mkdirSync(OUT);
let blocks = 0;
for (const page of pages.filter((name) => /\.(md|txt)$/.test(name))) {
  const text = readFileSync(page, "utf8");
  for (const { 1: code, index } of text.matchAll(/^ *```ts\n(.*?)^ *```$/gms)) {
    // Blank lines in front make the compiler's line numbers those of the page.
    const padding = "\n".repeat(text.slice(0, index).split("\n").length);
    writeFileSync(join(OUT, `${basename(page)}.${++blocks}.ts`), `${padding}${code}export {};\n`);
  }
  for (const [, target] of text.replace(/```.*?```|`[^`]*`/gs, "").matchAll(/\]\((?!https?:|#)([^)#]+)[^)]*\)/g)) {
    if (existsSync(join(dirname(page), target))) continue;
    console.error(`${page} links to ${target}, which does not exist`);
    process.exitCode = 1;
  }
}
const compilerOptions = {
  noEmit: true,
  incremental: false,
  declaration: false,
  rootDir: "..",
  outDir: null,
  tsBuildInfoFile: null,
};
writeFileSync(
  join(OUT, "tsconfig.json"),
  JSON.stringify({ extends: "../tsconfig.json", compilerOptions, include: [".", "../examples", "../templates"] }),
);
try {
  execFileSync("npx", ["tsc", "-p", OUT], { stdio: "inherit" });
  console.log(`${blocks} code blocks and the examples type-check`);
} catch {
  process.exitCode = 1;
}
if (blocks === 0) process.exitCode = 1;
rmSync(OUT, { recursive: true });
