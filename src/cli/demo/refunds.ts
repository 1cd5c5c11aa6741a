import { appendFile, readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { agent } from "../../agent/agent.ts";
import { scriptedModel } from "../../testing/scripted-model.ts";
import { tool } from "../../tools/tool.ts";

/** The demo's child processes load this module as they would any user's. */
export const REFUNDS_MODULE = fileURLToPath(import.meta.url);

export const ORDERS = [
  { order: "A-17", cents: 1250 },
  { order: "B-42", cents: 4000 },
  { order: "C-03", cents: 89_900 },
];

/** The bank books this refund at once and is slow to say so, which leaves time to kill its caller. */
export const SLOW_ORDER = "B-42";
const SLOW_MS = 30_000;

export async function readLedger(ledger: string): Promise<string[]> {
  return (await readFile(ledger, "utf8")).split("\n").filter(Boolean);
}

const refund = tool({
  name: "refund",
  description: "Refunds an order by adding a line to the ledger.",
  effect: "write",
  inputSchema: z.object({ order: z.string(), cents: z.number(), ledger: z.string() }),
  approval: ({ cents }) => cents > 10_000,
  async execute({ order, cents, ledger }, call) {
    await appendFile(ledger, `${order} ${cents} ${call.id}\n`, { flush: true });
    if (order === SLOW_ORDER) await sleep(SLOW_MS, undefined, { signal: call.signal });
    return { refunded: order };
  },
  async reconcile({ order, ledger }, call) {
    const isBooked = (await readLedger(ledger)).some((line) => line.endsWith(` ${call.id}`));
    return isBooked ? { fate: "completed", output: { refunded: order } } : { fate: "neverDispatched" };
  },
});

export default agent({
  name: "demo-refunds",
  instructions: "Refund the disputed orders, one at a time, into the ledger that you are given.",
  tools: [refund],
  model: scriptedModel(({ turn, input: ledger, results }) => {
    const next = ORDERS[turn];
    if (next) return { calls: [{ tool: "refund", input: { ...next, ledger } }] };
    return `Refunded ${results.filter(({ isError }) => !isError).length} of ${ORDERS.length} orders.`;
  }),
});
