import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished, test, vi } from "vitest";

const BIN = fileURLToPath(new URL("../../bin/keelson.js", import.meta.url));
const NOT_INHERITED = ["KEELSON_STORE", "KEELSON_CODEC", "KEELSON_DEBUG"];

/** An empty folder in which to run the built `keelson` command. Call it inside a test, or pass that test's hook. */
export function workspace(env = {}, whenDone = onTestFinished) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "keelson-cli-")));
  const children = [];
  whenDone(() => {
    for (const child of children) child.kill("SIGKILL");
    rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  });
  const path = (name) => join(dir, name);
  const read = (name) => (existsSync(path(name)) ? readFileSync(path(name), "utf8") : "");

  function launch(command, args) {
    const inherited = Object.entries(process.env).filter(([name]) => !NOT_INHERITED.includes(name));
    const child = spawn(command, args, { cwd: dir, env: { ...Object.fromEntries(inherited), TMPDIR: dir, ...env } });
    children.push(child);
    const seen = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) {
      child[name].setEncoding("utf8").on("data", (text) => {
        seen[name] += text;
      });
    }
    const done = new Promise((resolve) => {
      child.on("close", (code, signal) => resolve({ code, signal, ...seen, json: parsed(seen.stdout) }));
    });
    return { child, seen, done };
  }

  const start = (...args) => launch(process.execPath, [BIN, ...args]);
  return {
    dir,
    path,
    read,
    /** Gives `{ child, seen, done }` at once. */
    start,
    /** Resolves to `{ code, signal, stdout, stderr, json }`. */
    keelson: (...args) => start(...args).done,
    /** Runs a line as a user who pasted it would. */
    shell: (line) => launch("bash", ["-c", `keelson() { "$0" '${BIN}' "$@"; }\n${line}`, process.execPath]).done,
    write(name, content) {
      mkdirSync(dirname(path(name)), { recursive: true });
      writeFileSync(path(name), content);
      return name;
    },
    lines: (name) => read(name).split("\n").filter(Boolean),
  };
}

/**
 * A workspace whose `keelson` and `paste` run the built command in this process, at a tenth of the cost. They borrow
 * the process's folder, environment and output, so only one may run at a time, and a module is loaded only once.
 * `start` and `shell` still give real processes.
 */
export function quickWorkspace(env = {}) {
  const sh = workspace(env);
  const { runCommand } = createRequire(import.meta.url)("../../dist/cli/main.js");
  async function keelson(...args) {
    const seen = { stdout: "", stderr: "" };
    const [home, ownEnv] = [process.cwd(), process.env];
    const spies = Object.keys(seen).map((name) =>
      vi.spyOn(process[name], "write").mockImplementation((text, done) => {
        seen[name] += text;
        if (typeof done === "function") done();
        return true;
      }),
    );
    const inherited = Object.entries(ownEnv).filter(([name]) => !NOT_INHERITED.includes(name));
    process.env = { ...Object.fromEntries(inherited), ...env };
    process.chdir(sh.dir);
    try {
      const code = await runCommand(args);
      return { code, ...seen, json: parsed(seen.stdout) };
    } finally {
      process.chdir(home);
      process.env = ownEnv;
      for (const spy of spies) spy.mockRestore();
    }
  }
  /** Runs one printed command, split into words by a real shell. */
  function paste(line) {
    const words = execFileSync("bash", ["-c", `keelson() { printf '%s\\0' "$@"; }\n${line}`], { cwd: sh.dir });
    return keelson(...String(words).split("\0").slice(0, -1));
  }
  return { ...sh, keelson, paste };
}

/** A test with a quick workspace. */
export function quickScene(name, body) {
  test(name, () => body(quickWorkspace()));
}

export const until = (condition) => vi.waitUntil(condition, { timeout: 40_000, interval: 15 });

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const WORKFLOWS = fileURLToPath(new URL("workflows.js", import.meta.url));

/** The commands that a parked run printed. */
export const commandsIn = (text) => text.match(/(?<=^ +)keelson .*/gm) ?? [];
