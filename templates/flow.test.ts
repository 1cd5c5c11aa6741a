import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { after, test } from "node:test";
import { builtinProviders, loadFlow } from "keelson/flow";
import { crashTest } from "keelson/testing";
import config from "./keelson.config.ts";
import { ledger, refunds } from "./tools.ts";

ledger.path = "test-refunds.txt";
const reset = (): void => rmSync(ledger.path, { force: true });
after(reset);

const load = () => loadFlow("refund.flow.yaml", { providers: builtinProviders(config.providers) });

test("a crash at any point refunds once", async () => {
  const { problems } = await crashTest(await load(), {
    input: { order: "A-17" },
    answer: () => ({ decision: "refund" }),
    reset,
    check: () => assert.equal(refunds().length, 1),
  });
  assert.deepEqual(problems, []);
});

test("nothing is refunded when nobody answers", async () => {
  const { problems } = await crashTest(await load(), {
    input: { order: "A-17" },
    answer: () => undefined,
    reset,
    check: () => assert.deepEqual(refunds(), []),
  });
  assert.deepEqual(problems, []);
});
