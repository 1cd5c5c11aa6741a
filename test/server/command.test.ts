import { Client } from "keelson/client";
import { expect, test } from "vitest";
import { quickWorkspace, until, workspace } from "../cli/support.ts";

const APP = `import { workflow } from "keelson";
export default workflow({ name: "ask", run: (ctx) => ctx.suspend({ reason: "How many?" }) });`;

async function serving(sh, ...args) {
  const process = sh.start("serve", "app.js", "--json", "--user", "ops=OPS_TOKEN", ...args);
  await until(() => process.seen.stdout.endsWith("\n") || process.child.exitCode !== null);
  expect(process.seen.stderr).toBe("");
  return { ...process, url: JSON.parse(process.seen.stdout).url };
}

test("a stream outlives a server that is killed, and the next one stops cleanly with a stream open", async () => {
  const sh = workspace({ OPS_TOKEN: "secret" });
  sh.write("app.js", APP);
  let server = await serving(sh, "--port", "0");
  const client = new Client({ url: server.url, token: "secret" });
  const { id } = await client.start("ask");
  const lines = [];
  let isRestarted = false;
  for await (const { text, run } of client.events(id, { until: "ended" })) {
    if (text) lines.push(text);
    if (run?.status !== "suspended" || isRestarted) continue;
    isRestarted = true;
    server.child.kill("SIGKILL");
    await server.done;
    server = await serving(sh, "--port", new URL(server.url).port);
    await client.resume(id, run.requests[0].id, 3);
  }
  expect(lines).toEqual(await client.log(id));
  expect(lines.join()).toContain('"actor":"ops"');

  const following = client.events((await client.start("ask")).id, { until: "ended" });
  await following.next();
  server.child.kill("SIGTERM");
  expect(await server.done).toMatchObject({ code: 0, stderr: "" });
  await following.return();
});

test("it says what is missing instead of serving unprotected", async () => {
  const sh = quickWorkspace();
  const open = await sh.keelson("serve", "--bind", "0.0.0.0", "--port", "0");
  const unset = await sh.keelson("serve", "--auth-token", "the-secret-itself");
  expect(open).toMatchObject({ code: 70, stderr: expect.stringContaining("KEELSON_TOKEN") });
  expect(unset).toMatchObject({ code: 64, stderr: expect.not.stringContaining("the-secret-itself") });
});
