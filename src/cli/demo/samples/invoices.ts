import { z } from "zod";
import { workflow } from "../../../engine/workflow.ts";
import type { Definition } from "../../../kernel/definition.ts";
import { InDoubt, NotApplied } from "../../../kernel/effect-errors.ts";
import { tool } from "../../../tools/tool.ts";
import type { SampleClock } from "./clock.ts";

const Invoice = z.object({ invoice: z.string(), supplier: z.string(), dollars: z.number() });
const Coding = z.object({
  account: z.enum(["Fuel", "Port dues", "Repairs"]),
  dollars: z.number().min(0).describe("What to pay now. It may be less than was invoiced."),
  note: z.string().optional(),
});

export const LOST_INVOICE = "INV-7731";
export const REFUSED_INVOICE = "INV-7702";
const CODING_ABOVE_DOLLARS = 20_000;

export function payInvoice(clock: SampleClock): Definition<z.infer<typeof Invoice>> {
  const transfer = tool({
    name: "bank_transfer",
    effect: "write",
    inputSchema: Invoice,
    async execute({ invoice }, { attempt }) {
      await clock.take(1400, undefined);
      if (invoice === LOST_INVOICE && attempt === 1)
        throw new InDoubt("the bank closed the connection before it answered.");
      if (invoice === REFUSED_INVOICE) throw new NotApplied("The supplier's account is closed.", { retry: false });
      return { reference: `TR-${invoice.slice(4)}` };
    },
  });
  return workflow({
    name: "pay-invoice",
    inputSchema: Invoice,
    async run(ctx, invoice) {
      await ctx.step("match_purchase_order", () => clock.take(320, { matched: true }), { effect: "read" });
      const reason = `Invoice ${invoice.invoice} from ${invoice.supplier} is for $${invoice.dollars}. How is it to be paid?`;
      const { dollars } =
        invoice.dollars > CODING_ABOVE_DOLLARS ? await ctx.suspend({ reason, schema: Coding }) : invoice;
      const receipt = await ctx.call(transfer, { ...invoice, dollars });
      await ctx.step("mark_paid", () => clock.take(210, { paid: true }), { effect: "idempotent" });
      return receipt;
    },
  });
}
