import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:http2";
import { join } from "node:path";
import { createEndpointHandler, workflow } from "@restatedev/restate-sdk";

async function post(port, path, body) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`http://127.0.0.1:${port}${path}`, request);
  const text = await response.text();
  if (!response.ok) throw new Error(`Restate answered ${response.status} to ${path}: ${text}`);
}

export async function connect({ dir, ports }, step) {
  const run = async (ctx, plan) => {
    for (let index = 0; index < plan.steps; index++) await ctx.run("step", () => step(plan, index));
  };
  const handler = createEndpointHandler({ services: [workflow({ name: "loop", handlers: { run } })] });
  await once(createServer(handler).listen(ports.service, "127.0.0.1"), "listening");
  // A deployment is registered once, not at each start.
  const marker = join(dir, "deployed");
  if (!existsSync(marker)) {
    await post(ports.admin, "/deployments", { uri: `http://127.0.0.1:${ports.service}` });
    writeFileSync(marker, "");
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
  return { run: (id, plan) => post(ports.ingress, `/loop/${id}/run`, plan), close() {} };
}
