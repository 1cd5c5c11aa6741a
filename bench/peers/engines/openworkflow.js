import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { OpenWorkflow } from "openworkflow";
import { BackendSqlite } from "openworkflow/sqlite";
import { sqliteDurability } from "./sqlite-durability.js";

// Its worker and its result() poll up to a second apart. Both are prodded here, so that its steps are timed and not
// its waiting.
export function connect({ dir }, step) {
  const backend = BackendSqlite.connect(join(dir, "openworkflow.db"));
  const client = new OpenWorkflow({ backend });
  const lastSteps = new Map();
  const loop = client.defineWorkflow({ name: "loop" }, async ({ input: { id, plan }, step: steps }) => {
    for (let index = 0; index < plan.steps; index++)
      await steps.run({ name: `step-${index}` }, () => step(plan, index));
    lastSteps.get(id)?.resolve();
  });
  const worker = client.newWorker({ concurrency: 200 });
  let prodding;
  const prod = async () => {
    await delay(0);
    prodding = undefined;
    await worker.tick();
  };
  return {
    async run(id, plan) {
      lastSteps.set(id, Promise.withResolvers());
      const workflowRunId = (await loop.run({ id, plan })).workflowRun.id;
      prodding ??= prod();
      await Promise.all([prodding, lastSteps.get(id).promise]);
      while ((await backend.getWorkflowRun({ workflowRunId })).status !== "completed") await delay(1);
    },
    recover: () => worker.start(),
    durability: () => `${sqliteDurability(backend.db)} (its default)`,
    close: () => worker.stop().then(() => backend.stop()),
  };
}
