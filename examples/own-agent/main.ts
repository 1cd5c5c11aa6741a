// An ordinary generateText call, made durable by ctx.model and ctx.tools, and then crashed at every point.
import assert from "node:assert/strict";
import { generateText, isStepCount, tool } from "ai";
import { workflow } from "keelson";
import { crashTest, scriptedModel } from "keelson/testing";
import * as z from "zod";

const refunded: string[] = [];
const Order = z.object({ order: z.string() });
const tools = {
  lookUp: tool({ inputSchema: Order, execute: async ({ order }) => ({ order, late: true }) }),
  refund: tool({ inputSchema: Order, execute: async ({ order }) => void refunded.push(order) }),
};

const both = (name: string): { calls: { tool: string; input: unknown }[] } => ({
  calls: ["A-17", "B-4"].map((order) => ({ tool: name, input: { order } })),
});
const model = scriptedModel([both("lookUp"), both("refund"), "Both orders were late, so I refunded them."]);

const support = workflow({
  name: "support",
  async run(ctx, prompt: string) {
    const { text } = await generateText({
      model: ctx.model(model),
      // refund declares no effect, so it is a write.
      tools: ctx.tools(tools, { lookUp: { effect: "read" } }),
      stopWhen: isStepCount(10),
      prompt,
    });
    return text;
  },
});

const report = await crashTest(support, {
  input: "Refund my late orders.",
  reset: () => refunded.splice(0),
  check: () => assert.deepEqual(refunded.sort(), ["A-17", "B-4"]),
});
assert.deepEqual(report.problems, []);
console.log(`${report.baseline.output}\nCrashed at ${report.points.length} points; each order was refunded once.`);
