import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { after, test } from "node:test";
import { crashTest } from "keelson/testing";
import { ledger, refunds } from "./tools.ts";
import dispute from "./workflow.ts";

ledger.path = "test-refunds.txt";
const reset = (): void => rmSync(ledger.path, { force: true });
after(reset);

test("a crash at any point refunds once", async () => {
  const { problems } = await crashTest(dispute, {
    input: { order: "A-17" },
    answer: () => ({ cents: 500 }),
    reset,
    check: () => assert.equal(refunds().length, 1),
  });
  assert.deepEqual(problems, []);
});
