// Kills a payroll with SIGKILL at seeded random moments until it finishes: npx jiti examples/payroll/main.ts [SEED]
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { hash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { EMPLOYEES, readLedger } from "./payroll.ts";

const [seed = "1"] = process.argv.slice(2);
const dir = mkdtempSync(join(tmpdir(), "payroll-"));
process.on("exit", () => rmSync(dir, { recursive: true }));

/** Whether the month was finished before the worker had made that many calls. */
async function work(month: string, calls: number): Promise<boolean> {
  const worker = fork(new URL("worker.ts", import.meta.url), [dir, month], { execArgv: ["--import", "jiti/register"] });
  let made = 0;
  worker.on("message", () => ++made === calls && worker.kill("SIGKILL"));
  const [code, signal] = await once(worker, "exit");
  assert(code === 0 || signal === "SIGKILL", "the worker failed");
  return code === 0;
}

let kills = 0;
while (!(await work("2030-01", 1 + (hash("sha256", `${seed} ${kills}`, "buffer").readUInt32BE() % 150)))) kills++;
await work("2030-02", Number.POSITIVE_INFINITY);

const ledger = readLedger(join(dir, "ledger.jsonl"));
const payments = ledger.filter(({ what }) => what === "payment");
assert.equal(payments.length, 2 * EMPLOYEES);
assert.equal(new Set(payments.map(({ month, id }) => `${month} ${id}`)).size, 2 * EMPLOYEES);
// A payslip may be sent again, but only under its first key, and no key serves two things.
assert.equal(new Set(ledger.map(({ key }) => key)).size, 4 * EMPLOYEES);
assert.equal(new Set(ledger.map(({ key, what, month, id }) => `${key} ${what} ${month} ${id}`)).size, 4 * EMPLOYEES);
console.log(`Killed ${kills} times. Each of ${EMPLOYEES} employees was paid once a month, and no key was shared.`);
