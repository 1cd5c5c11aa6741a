import { join } from "node:path";
import { open, workflow } from "../../../dist/index.js";

export async function connect({ dir, url }, step) {
  const loop = workflow({
    name: "loop",
    async run(ctx, plan) {
      if (plan.chat) return converse(ctx, plan, step);
      // A write that is cut off stays in doubt until its probe or a person settles it.
      const reconcile = () => ({ fate: "completed", output: null });
      for (let index = 0; index < plan.steps; index++) {
        await ctx.step("step", () => step(plan, index), { effect: "write", reconcile });
      }
    },
  });
  const engine = await open({ store: url ?? join(dir, "keelson.db"), definitions: [loop] });
  return {
    run: async (id, plan) => (await engine.start(loop, plan, { id })).result(),
    durability: () => (url ? "write-class steps" : "write-class steps, SQLite WAL, synchronous=FULL"),
    close: () => engine.close(),
  };
}

/** Real model calls, each sent the whole conversation so far. */
async function converse(ctx, plan, step) {
  const [{ generateText }, { scriptedModel }] = await Promise.all([
    import("ai"),
    import("../../../dist/testing/index.js"),
  ]);
  const model = ctx.model(
    scriptedModel(({ turn }) => step(plan, turn)),
    { recordPrompts: plan.recordPrompts },
  );
  const messages = [{ role: "user", content: "Go on." }];
  for (let turn = 0; turn < plan.steps; turn++) {
    messages.push({ role: "assistant", content: (await generateText({ model, messages })).text });
  }
}
