import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { Run } from "../../engine/handle.ts";
import { KeelsonError } from "../../log/errors.ts";
import type { Cli } from "../cli.ts";
import { describeMoves } from "../next-moves.ts";
import type { Line } from "../output.ts";
import { count } from "../text.ts";
import { EXIT } from "../verb.ts";
import { ORDERS, REFUNDS_MODULE, readLedger, SLOW_ORDER } from "./refunds.ts";

const BIN = fileURLToPath(new URL("../../../bin/keelson.js", import.meta.url));

/** Runs the refund agent in child processes, kills the first in the middle of a write, and counts the refunds. */
export async function crashDemo(cli: Cli): Promise<number> {
  const id = `demo-${randomBytes(3).toString("hex")}`;
  const run = (await cli.open({ recover: false })).run(id);
  const ledger = join(await mkdtemp(join(tmpdir(), "keelson-demo-")), "refunds.txt");
  await writeFile(ledger, "");
  const say = (...lines: Line[]): void => (cli.output.json ? undefined : cli.output.print(...lines));
  const heading = (text: string): void => say("", { text, tone: "bold" });

  say(
    `An agent refunds ${ORDERS.length} orders, each by adding a line to ${ledger}.`,
    "Its model is scripted, so it needs no key and no network. The processes, the file and the kill are real.",
  );
  heading("1. A child process starts the run.");
  const first = keelson(cli, "run", REFUNDS_MODULE, "--id", id, "--input", JSON.stringify(ledger));
  await killInWrite(first, ledger);
  heading(
    `2. SIGKILL to process ${first.pid}. The refund of ${SLOW_ORDER} is in the file, and its result is not in the log.`,
  );
  say(`   The run is now ${(await run.state()).status}. Sending that refund again would pay it twice.`);
  heading("3. A new process resumes the run. The tool's probe looks in the file and settles the write.");
  await expectExit(keelson(cli, "resume", id), EXIT.parked);
  heading("4. The last refund is large and needs a person. The demo approves it, in a third process.");
  await expectExit(keelson(cli, "resume", id, "--input", '{"approved":true}', "--actor", "demo"), EXIT.ok);

  const lines = await readLedger(ledger);
  const refunds = ORDERS.map(
    ({ order }) => [order, lines.filter((line) => line.startsWith(`${order} `)).length] as const,
  );
  const settledByProbe = await probeSettlements(run);
  const ok = lines.length === ORDERS.length && refunds.every(([, times]) => times === 1) && settledByProbe === 1;
  heading(`5. The file has ${count(lines.length, "line")}.`);
  cli.output.result(
    { ok, runId: id, store: cli.storeName, ledger, refunds: Object.fromEntries(refunds), settledByProbe },
    [
      ...refunds.map(([order, times]) => `   ${order} refunded ${count(times, "time")}`),
      ok
        ? { text: "Each refund was made exactly once.", tone: "green" }
        : {
            text: `FAILED: expected each refund once and 1 write settled by the probe, which settled ${settledByProbe}.`,
            tone: "red",
          },
      "",
      `The run is in ${cli.storeName}. To explore it:`,
      ...describeMoves([["history", id], ["list"], ["serve"]].map((words) => ({ command: cli.command(...words) }))),
    ],
  );
  return ok ? EXIT.ok : EXIT.failed;
}

function keelson(cli: Cli, ...words: string[]): ChildProcess {
  const { json } = cli.output;
  const child = spawn(process.execPath, [BIN, ...words, ...cli.storeFlags(), ...(json ? ["--quiet"] : [])], {
    // The story is the demo's result, so all that its children say goes where the story does.
    stdio: json ? ["ignore", "ignore", "inherit"] : ["ignore", process.stdout, process.stdout],
  });
  cli.defer(() => child.kill("SIGKILL"));
  return child;
}

async function killInWrite(child: ChildProcess, ledger: string): Promise<void> {
  const exit = once(child, "exit");
  while (!(await readLedger(ledger)).some((line) => line.startsWith(SLOW_ORDER))) {
    if (child.exitCode !== null || child.signalCode !== null) throw wentWrong(child);
    await sleep(20);
  }
  // Time for the child to print the call that it is in.
  await sleep(200);
  child.kill("SIGKILL");
  await exit;
}

async function expectExit(child: ChildProcess, expected: number): Promise<void> {
  await once(child, "exit");
  if (child.exitCode !== expected) throw wentWrong(child);
}

function wentWrong({ exitCode, signalCode }: ChildProcess): KeelsonError {
  return new KeelsonError("demo_failed", {
    message: `A process of the demo ended unexpectedly, with ${signalCode ?? `exit code ${exitCode}`}.`,
    hint: "Its own message is above.",
  });
}

async function probeSettlements(run: Run): Promise<number> {
  let settled = 0;
  for await (const { event } of run.events()) {
    if ("kind" in event && event.kind === "ToolCallCompleted" && event.payload.settled_by === "probe") settled++;
  }
  return settled;
}
