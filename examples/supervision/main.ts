// Under supervision an agent reads freely, and a person sees each write first and may change it.
import assert from "node:assert/strict";
import { agent, open, tool } from "keelson";
import { memoryStore, scriptedModel } from "keelson/testing";
import * as z from "zod";

const refunds: number[] = [];
const balance = tool({ name: "balance", effect: "read", execute: () => ({ owedCents: 50 }) });
const refund = tool({
  name: "refund",
  inputSchema: z.object({ cents: z.int() }),
  execute: ({ cents }) => ({ receipt: refunds.push(cents) }),
});
const model = scriptedModel([
  { calls: [{ tool: "balance" }] },
  { calls: [{ tool: "refund", input: { cents: 500 } }] },
  ({ results }) => `I was told: ${results.at(-1)?.output}`,
]);

const engine = await open({ store: await memoryStore() });
const support = agent({ name: "support", model, tools: [balance, refund] });
const run = await engine.start(support, "Refund what is owed.", { supervise: "mutating" });

const [request] = (await run.wait()).requests;
assert(request && refunds.length === 0);
console.log(request.reason, request.details);
await run.resume(request.id, { approved: true, input: { cents: 50 } });
console.log(await run.result());
assert.deepEqual(refunds, [50]);
await engine.close();
