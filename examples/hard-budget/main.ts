// Twenty agents share one dollar. Each call reserves its worst cost first, so the tree parks inside the limit.
import assert from "node:assert/strict";
import { agent, open, workflow } from "keelson";
import { memoryStore, scriptedModel } from "keelson/testing";

const researcher = agent({
  name: "researcher",
  model: scriptedModel(({ input }) => ({ text: `Notes on ${input}`, usage: { inputTokens: 20, outputTokens: 2000 } })),
  pricing: { inputPerMtok: 15, outputPerMtok: 75 },
});

const survey = workflow({
  name: "survey",
  run: (ctx, topics: string[]) => Promise.all(topics.map((topic) => ctx.child(researcher, topic))),
});

const engine = await open({ store: await memoryStore() });
const topics = Array.from({ length: 20 }, (_, at) => `port ${at + 1}`);
const run = await engine.start(survey, topics, { budget: { costUsd: 1 } });

async function spent(): Promise<number> {
  const { runs } = await engine.list({ parentId: run.id });
  return runs.reduce((sum, { costUsd }) => sum + costUsd, 0);
}

const { status, requests } = await run.wait();
const [request] = requests;
assert(status === "budget_exceeded" && request && (await spent()) <= 1);
console.log(`Parked after $${(await spent()).toFixed(2)}. ${request.reason}`);

await run.resume(request.id, { extend: { cost_usd: 3 } });
assert.equal((await run.result()).length, 20);
console.log(`Raised to $4. All twenty finished, for $${(await spent()).toFixed(2)}.`);
await engine.close();
