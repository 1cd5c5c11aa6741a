import { appendFile, readFile } from "node:fs/promises";
import { tool, workflow } from "keelson";
import { z } from "zod";

const ledger = (): string => process.env.LEDGER ?? "refunds.txt";

const refund = tool({
  name: "refund",
  effect: "write",
  inputSchema: z.object({ order: z.string(), cents: z.number() }),
  async execute({ order, cents }, call) {
    await appendFile(ledger(), `${order} ${cents} ${call.id}\n`, { flush: true });
    return { cents };
  },
  // After a crash in the middle of the write, this says whether it landed.
  async reconcile({ cents }, call) {
    await appendFile(ledger(), "");
    const isBooked = (await readFile(ledger(), "utf8")).includes(` ${call.id}\n`);
    return isBooked ? { fate: "completed", output: { cents } } : { fate: "neverDispatched" };
  },
});

// keelson run examples/workflow/dispute.ts --input '{"order":"A-17"}'
export default workflow({
  name: "dispute",
  inputSchema: z.object({ order: z.string() }),
  async run(ctx, { order }) {
    const paid = await ctx.step("look up", () => 1250, { effect: "read" });
    const { cents } = await ctx.suspend({
      reason: `How much of order ${order} should be refunded?`,
      schema: z.object({ cents: z.int().min(1).max(paid) }),
    });
    await ctx.signal("parcel-returned", { timeout: "14d" });
    return ctx.call(refund, { order, cents });
  },
});
