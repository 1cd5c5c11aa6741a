import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, it } from "vitest";

it("pays every employee once, however often the payroll is killed", { timeout: 180_000 }, async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [
    "--import",
    "jiti/register",
    "examples/payroll/main.ts",
    "7",
  ]);
  expect(Number(/Killed (\d+) times/.exec(stdout)?.[1])).toBeGreaterThan(2);
  expect(stdout).toContain("Your salary is on its way.");
});
