// The crash test finds the bug in this probe: it looks a payment up under the wrong reference.
import assert from "node:assert/strict";
import { type Call, type Definition, workflow } from "keelson";
import { crashTest } from "keelson/testing";

const payments: string[] = [];

function payout(lookUpBy: (call: Call) => string): Definition {
  return workflow({
    name: "payout",
    run: (ctx) =>
      ctx.step("pay", (call) => void payments.push(call.id), {
        reconcile: (call) =>
          payments.includes(lookUpBy(call)) ? { fate: "completed", output: undefined } : { fate: "neverDispatched" },
      }),
  });
}

const reset = (): unknown => payments.splice(0);
const buggy = await crashTest(
  payout((call) => call.runId),
  { reset },
);
for (const { point, message } of buggy.problems) console.log(`${point}: ${message}`);
assert.equal(buggy.problems[0]?.kind, "repeated_write");

const fixed = await crashTest(
  payout((call) => call.id),
  { reset },
);
console.log(`Fixed: ${fixed.problems.length} problems at ${fixed.points.length} crash points`);
assert.deepEqual(fixed.problems, []);
