import { spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished, test, vi } from "vitest";

const BIN = fileURLToPath(new URL("../../bin/keelson.js", import.meta.url));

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
    const inherited = Object.entries(process.env).filter(([name]) => !/^KEELSON_(STORE|CODEC|DEBUG)$/.test(name));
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

/** A test with a workspace. Such tests run side by side, since they spend their time in other processes. */
export function scene(name, body) {
  test.concurrent(name, { timeout: 120_000 }, (context) => body(workspace({}, context.onTestFinished)));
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
