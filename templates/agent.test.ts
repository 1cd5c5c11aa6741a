import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { after, test } from "node:test";
import { crashTest } from "keelson/testing";
import support from "./agent.ts";
import { ledger, refunds } from "./tools.ts";

ledger.path = "test-refunds.txt";
const reset = (): void => rmSync(ledger.path, { force: true });
after(reset);

test("a crash at any point refunds once", async () => {
  const { problems } = await crashTest(support, {
    input: "Order A-17 came in pieces.",
    answer: () => ({ approved: true }),
    reset,
    check: () => assert.equal(refunds().length, 1),
  });
  assert.deepEqual(problems, []);
});
