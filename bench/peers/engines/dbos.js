import { DBOS } from "@dbos-inc/dbos-sdk";

export async function connect({ url }, step) {
  const loop = DBOS.registerWorkflow(
    async (plan) => {
      for (let index = 0; index < plan.steps; index++) {
        await DBOS.runStep(async () => step(plan, index), { name: "step" });
      }
    },
    { name: "loop" },
  );
  const quiet = { enableOTLP: false, runAdminServer: false, logLevel: "error" };
  DBOS.setConfig({ name: "peers", applicationVersion: "1", systemDatabaseUrl: url, ...quiet });
  await DBOS.launch();
  return {
    run: async (workflowID, plan) => (await DBOS.startWorkflow(loop, { workflowID })(plan)).getResult(),
    close: () => DBOS.shutdown(),
  };
}
