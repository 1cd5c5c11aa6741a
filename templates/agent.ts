import { agent } from "keelson";
import { scriptedModel } from "keelson/testing";
import { refund } from "./tools.ts";

export default agent({
  name: "support",
  // This model follows a script, so that it needs no key. For a real one: npm install @ai-sdk/anthropic, import
  // { anthropic } from it, and write anthropic("claude-sonnet-4-5") here.
  model: scriptedModel([{ calls: [{ tool: "refund", input: { order: "A-17", cents: 1250 } }] }, "That is settled."]),
  instructions: "Refund orders that arrived damaged.",
  tools: [{ ...refund, approval: true }],
  budget: { steps: 10 },
});
