import { workflow } from "keelson";
import { z } from "zod";
import { refund } from "./tools.ts";

// After a crash this function runs again from the top, and `ctx` answers from the log whatever is already done.
export default workflow({
  name: "dispute",
  inputSchema: z.object({ order: z.string() }),
  async run(ctx, { order }) {
    const paid = await ctx.step("look up the order", () => 1250, { effect: "read" });
    const { cents } = await ctx.suspend({
      reason: `How much of order ${order} should be refunded?`,
      schema: z.object({ cents: z.int().min(1).max(paid) }),
    });
    return ctx.call(refund, { order, cents });
  },
});
