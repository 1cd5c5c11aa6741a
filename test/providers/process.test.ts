import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { subprocess } from "../../src/providers/process/process.ts";
import { BLIND, folder, SECRET, session, unmet } from "./support.ts";

const sh = (script, more = {}) => ({ argv: ["sh", "-c", script], ...more });
const shell = (root) => subprocess({ allowExec: ["sh"], root, env: { PATH: process.env.PATH } });
const pidIn = (root) => vi.waitFor(() => Number(/\d+/.exec(readFileSync(join(root, "pid"), "utf8"))[0]), 20_000);

function isRunning(pid) {
  try {
    process.kill(pid, 0);
    // A killed orphan stays a zombie where nothing reaps it.
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

describe("the process provider", () => {
  it("passes the conformance suite", async () => {
    const root = folder();
    writeFileSync(join(root, "count"), "");
    const run = (script) => ({ action: "proc.run", args: sh(script) });
    const samples = {
      read: run("echo {}"),
      write: { ...run("printf x >> count"), count: () => readFileSync(join(root, "count")).length },
      hang: run("exec sleep 30"),
      echo: (text) => run(`echo ${text}; echo ${text} >&2`),
    };
    expect(await unmet(shell(root), samples)).toEqual(BLIND);
  });

  it("takes any exit code as an answer, and passes arguments, input and variables untouched", async () => {
    const { output } = await session(subprocess({ allowExec: [process.execPath], root: folder() }));
    const script = `console.log(JSON.stringify([process.argv[1], process.env.N, process.env.PATH, fs.readFileSync(0, "utf8")])); console.error("oops"); process.exitCode = 3`;
    expect(
      await output("proc.run", { argv: [process.execPath, "-e", script, "$(a); *"], env: { N: 1 }, stdin: "é" }),
    ).toMatchObject({
      exitCode: 3,
      json: ["$(a); *", "1", null, "é"],
      stderrTail: "oops\n",
      stdoutTruncated: false,
    });
  });

  it("allows an executable by its real path, and says how to allow another", async () => {
    const root = folder();
    writeFileSync(join(root, "sh"), "#!/bin/sh\n: > ran\n", { mode: 0o755 });
    symlinkSync("/bin/sh", join(root, "link"));
    const { call, output } = await session(shell(root));
    const { error } = await call("proc.run", { argv: ["./sh"] });
    expect(error).toMatchObject({ code: "executable_not_allowed", retryable: false });
    expect(error.message).toContain(`--allow-exec ${join(root, "sh")}`);
    expect(existsSync(join(root, "ran"))).toBe(false);
    expect((await output("proc.run", { argv: ["./link", "-c", "exit 4"] })).exitCode).toBe(4);
    expect((await call("proc.run", { argv: ["sh -c true"] })).error.code).toBe("executable_not_found");
    expect((await call("proc.run", sh("true", { env: { LD_PRELOAD: "x" } }))).error.code).toBe("env_not_allowed");
  });

  it("keeps the working directory under its root, links included", async () => {
    const root = folder();
    mkdirSync(join(root, "..inside"));
    symlinkSync(folder(), join(root, "out"));
    const { call, output } = await session(shell(root));
    expect((await output("proc.run", sh("pwd", { cwd: "..inside" }))).stdoutTail).toBe(`${root}/..inside\n`);
    for (const cwd of ["..", "out"])
      expect((await call("proc.run", sh("pwd", { cwd }))).error.code).toBe("cwd_not_allowed");
  });

  it("keeps long output as evidence, with no part of a secret at the cut", async () => {
    const { call, evidence } = await session(shell(folder()));
    const { result } = await call("proc.run", sh(`printf 'start ${SECRET}%8185s' ''`));
    expect(result.output).toMatchObject({ stdoutTruncated: true, stdoutTail: `DACTED]${" ".repeat(8185)}` });
    expect(await evidence(result.evidence[0])).toMatch(/^start \[REDACTED\] +$/);
  });

  it("kills the whole group on cancel, even a part that ignores SIGTERM", async () => {
    const root = folder();
    const { send, requestFor } = await session(shell(root));
    const cancel = new AbortController();
    const outcome = send(
      requestFor("proc.run", sh("trap '' TERM; sleep 60 & echo $! > pid; wait", { killGraceMs: 50 })),
      cancel.signal,
    );
    const pid = await pidIn(root);
    cancel.abort();
    expect((await outcome).outcome).toBe("cancelled");
    await expect.poll(() => isRunning(pid), { timeout: 20_000 }).toBe(false);
  });

  it("stops what an earlier segment left running, and leaves its call in doubt", async () => {
    const root = folder();
    const first = await session(shell(root));
    const request = first.requestFor("proc.run", sh("read line; echo $$ > pid; exec sleep 60"));
    const lost = first.send(request).catch((error) => error);
    const pid = await pidIn(root);
    const noted = await first.request.memory.get("running");

    await first.request.memory.set("running", { ...noted, startedAt: "when another process had this pid" });
    await session(shell(root), first.request);
    expect(isRunning(pid)).toBe(true);

    await first.request.memory.set("running", noted);
    const next = await session(shell(root), first.request);
    expect(isRunning(pid)).toBe(false);
    expect((await lost).name).toBe("InDoubt");
    expect(await next.fate(request)).toEqual({ fate: "startedNoTerminal" });
  });
});
