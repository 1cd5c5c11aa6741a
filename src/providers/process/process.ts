import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Provider } from "../../flow/provider.ts";
import { InDoubt } from "../../kernel/effect-errors.ts";
import { describeError } from "../../log/errors.ts";
import type { JsonObject } from "../../log/json/value.ts";
import type { ActionCall } from "../define/definition.ts";
import { notApplied } from "../define/failure.ts";
import { provider } from "../define/provider.ts";
import { parseJson } from "../parse-json.ts";
import { BOOLEAN, NUMBER, object, SCALAR, SCALAR_MAP, type Scalar, STRING } from "../schemas.ts";
import { checkSettings } from "../settings.ts";
import { type Group, identify, stopGroup, stopOrphan } from "./group.ts";
import { type Captured, capture } from "./output.ts";
import { allowedDirectory, allowedExecutable, refuseLoaderVariables } from "./policy.ts";

export interface ProcessSettings {
  /** Names on PATH, or paths. Default: none. */
  allowExec?: readonly string[];
  /** Every `cwd` is at or under this directory. Default: the current one. */
  root?: string;
  /** Variables that every child gets. Nothing is inherited, not even PATH. */
  env?: Record<string, string>;
}

type RunArgs = { argv: Scalar[]; cwd?: string; env?: Record<string, Scalar>; stdin?: string; killGraceMs?: number };
type Launch = { path: string; args: string[]; cwd: string; env: Record<string, string> };

const RUNNING = "running";
/** A daemon that the child left behind may hold its pipes open for ever. */
const DRAIN_MS = 2000;

const INPUT = object(
  { argv: { type: "array", minItems: 1, items: SCALAR } },
  { cwd: STRING, env: SCALAR_MAP, stdin: STRING, killGraceMs: { type: "integer", minimum: 0, maximum: 600_000 } },
);
const OUTPUT = object(
  {
    exitCode: NUMBER,
    durationMs: NUMBER,
    stdoutTail: STRING,
    stderrTail: STRING,
    stdoutTruncated: BOOLEAN,
    stderrTruncated: BOOLEAN,
  },
  { json: {} },
);

/**
 * The `process` provider, with the action `proc.run`. Any exit code is a success; judge it with `expect`.
 *
 * @example
 * subprocess({ allowExec: ["git"], root: "./checkout" });
 */
export function subprocess(settings: ProcessSettings = {}): Provider {
  checkSettings({ process: settings });
  const { allowExec = [], root = ".", env: sharedEnv } = settings;
  return provider({
    name: "process",
    async open({ memory }) {
      const orphan = (await memory.get(RUNNING)) as Group | undefined;
      if (!orphan) return undefined;
      await stopOrphan(orphan);
      await memory.delete(RUNNING);
      return undefined;
    },
    actions: {
      "proc.run": {
        inputSchema: INPUT,
        outputSchema: OUTPUT,
        async prepare(run: RunArgs, call) {
          const [command = "", ...args] = run.argv.map(String);
          const cwd = await allowedDirectory(run.cwd ?? ".", root);
          const path = await allowedExecutable(command, cwd, allowExec);
          refuseLoaderVariables(run.env ?? {});
          const env = Object.fromEntries(
            Object.entries({ ...sharedEnv, ...run.env }).map(([name, value]) => [name, String(value)]),
          );
          return () => runToEnd({ path, args, cwd, env }, run, call);
        },
      },
    },
  });
}

async function runToEnd(launch: Launch, { stdin, killGraceMs = 5000 }: RunArgs, call: ActionCall): Promise<JsonObject> {
  const startedAtMs = Date.now();
  const { child, pid } = await start(launch);
  const stop = (): Promise<void> => stopGroup(pid, killGraceMs);
  call.onAbort(stop);
  const [stdout, stderr] = [capture(child.stdout, call.redact), capture(child.stderr, call.redact)];
  const ended = ending(child);
  try {
    const group = await identify(pid, killGraceMs);
    if (group) await call.memory.set(RUNNING, group);
  } catch (cause) {
    await stop();
    throw new InDoubt(`${launch.path} was stopped, because its pid could not be noted`, { cause });
  }
  // A child need not read its input.
  child.stdin.on("error", () => {}).end(stdin);
  const exitCode = await ended;
  if (exitCode === null) throw new InDoubt(`${launch.path} was killed by ${child.signalCode} before it finished.`);
  return { exitCode, durationMs: Date.now() - startedAtMs, ...describeOutput(stdout(), stderr(), call) };
}

async function start({
  path,
  args,
  cwd,
  env,
}: Launch): Promise<{ child: ChildProcessWithoutNullStreams; pid: number }> {
  try {
    const child = spawn(path, args, { cwd, env, detached: true });
    if (child.pid !== undefined) return { child, pid: child.pid };
    throw (await once(child, "error"))[0];
  } catch (error) {
    throw notApplied("spawn_failed", `Cannot start ${path}: ${describeError(error)}`);
  }
}

function ending(child: ChildProcessWithoutNullStreams): Promise<number | null> {
  return new Promise((resolve) => {
    let drain: NodeJS.Timeout | undefined;
    child.once("exit", () => {
      drain = setTimeout(() => {
        child.stdout.destroy();
        child.stderr.destroy();
      }, DRAIN_MS);
    });
    child.once("close", (exitCode) => {
      clearTimeout(drain);
      resolve(exitCode);
    });
  });
}

function describeOutput(stdout: Captured, stderr: Captured, call: ActionCall): JsonObject {
  for (const { text, truncated } of [stdout, stderr]) if (truncated) call.attach(text, "text/plain");
  const json = stdout.whole ? parseJson(stdout.text) : undefined;
  return {
    stdoutTail: stdout.tail,
    stderrTail: stderr.tail,
    stdoutTruncated: stdout.truncated,
    stderrTruncated: stderr.truncated,
    ...(json !== undefined && { json }),
  };
}
