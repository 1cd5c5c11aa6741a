import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { tool } from "keelson";
import { z } from "zod";

/** This file stands in for your bank. */
export const ledger = { path: "refunds.txt" };

export function refunds(): string[] {
  return existsSync(ledger.path) ? readFileSync(ledger.path, "utf8").trimEnd().split("\n") : [];
}

export const refund = tool({
  name: "refund",
  description: "Refunds part of an order.",
  effect: "write",
  inputSchema: z.object({ order: z.string(), cents: z.int().min(1) }),
  outputSchema: z.object({ cents: z.int() }),
  execute({ order, cents }, call) {
    appendFileSync(ledger.path, `${JSON.stringify(order)} ${cents} ${call.id}\n`, { flush: true });
    return { cents };
  },
  // After a crash in the middle of the write, this says whether it landed. Without it, a person is asked.
  reconcile: ({ cents }, call) =>
    refunds().some((line) => line.endsWith(` ${call.id}`))
      ? { fate: "completed", output: { cents } }
      : { fate: "neverDispatched" },
});
