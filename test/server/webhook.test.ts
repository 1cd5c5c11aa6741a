import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { workflow } from "keelson";
import { createHandler, verifyWebhook } from "keelson/server";
import { expect, onTestFinished, test } from "vitest";
import { world } from "../support/engine.ts";
import { disputes, mounted, ROOT, until } from "./support.ts";

const KEY = Buffer.from("a key for the tests");
const secret = `whsec_${KEY.toString("base64")}`;
const { dispute } = disputes();

/** `statuses` answer the first calls; null leaves one unanswered. */
async function receiver(...statuses) {
  const calls = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const status = calls.length < statuses.length ? statuses[calls.length] : 204;
    calls.push({ headers: request.headers, body, event: JSON.parse(body) });
    if (status) response.writeHead(status, { location: "/elsewhere" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const webhook = { url: `http://127.0.0.1:${server.address().port}/private-path`, secret };
  return { calls, webhook, runIds: () => calls.map(({ event }) => event.run.id) };
}

const ask = async (engine, id) => (await engine.start(dispute, { order: "A" }, { id })).wait();

test("a request is announced with a signature that only the secret can make", async () => {
  const { calls, webhook } = await receiver();
  const { open, clock } = await world();
  const engine = await open();
  mounted(engine, { webhook: { ...webhook, inspectorUrl: "https://runs.example/keelson" } });
  const { requests } = await ask(engine, "a/1");
  const { headers, body } = await until(() => calls[0]);
  const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`;
  expect(headers["webhook-signature"]).toBe(`v1,${createHmac("sha256", KEY).update(signed).digest("base64")}`);

  const verify = (body, secret, nowMs) =>
    verifyWebhook(new Request(ROOT, { method: "POST", headers, body }), secret, nowMs);
  expect(await verify(body, secret, clock.now())).toEqual({
    type: "run.request",
    run: { id: "a/1", kind: "workflow", name: "dispute", labels: {} },
    request: requests[0],
    url: "https://runs.example/keelson/#/runs/a%2F1",
  });
  for (const wrong of [
    [`${body} `, secret, clock.now()],
    [body, "other", clock.now()],
    [body, secret, clock.now() + 301_000],
  ]) {
    await expect(verify(...wrong)).rejects.toMatchObject({ code: "invalid_signature" });
  }
});

test("three servers announce each request once, those from before they started too, and not again after a restart", async () => {
  const { runIds, calls, webhook } = await receiver();
  const { open, clock } = await world();
  const engines = [await open(), await open(), await open()];
  const ids = Array.from({ length: 24 }, (_, index) => `run-${index}`);
  for (const id of ids.slice(0, 12)) await ask(engines[0], id);
  const servers = engines.map((engine) => mounted(engine, { webhook }));
  await Promise.all(ids.slice(12).map((id, index) => ask(engines[index % 3], id)));
  await until(() => calls.length >= ids.length);
  for (const { handler } of servers) await handler.close();
  await clock.advance("1h");
  const { handler } = mounted(engines[1], { webhook });
  await ask(engines[0], "last");
  await until(() => runIds().includes("last"));
  await handler.close();
  expect(runIds().sort()).toEqual([...ids, "last"].sort());
});

test("a failed delivery backs off across a restart, keeps its id, and stops once the request is answered", async () => {
  const { calls, runIds, webhook } = await receiver(500, 204, 307, 204);
  const { open, clock } = await world();
  const errors = [];
  const engine = await open({ onError: (error) => errors.push(error.message) });
  const first = mounted(engine, { webhook });
  const { requests } = await ask(engine, "retried");
  await until(() => errors.length === 1);
  await first.handler.close();
  expect(errors[0]).toMatch(/^The webhook at http:\/\/127.0.0.1:\d+ answered HTTP 500/);

  const second = mounted(engine, { webhook });
  await ask(engine, "meanwhile");
  await until(() => calls.length === 2);
  await clock.advance("5s");
  await until(() => errors.length === 2);
  expect(calls[2].headers["webhook-id"]).toBe(calls[0].headers["webhook-id"]);
  await engine.run("retried").resume(requests[0].id, { cents: 1 });
  await clock.advance("1h");
  await ask(engine, "last");
  await until(() => runIds().includes("last"));
  await second.handler.close();
  expect(runIds()).toEqual(["retried", "meanwhile", "retried", "last"]);
});

test("a delivery whose server was killed is taken up by another, under the same id", async () => {
  const { calls, webhook } = await receiver(null);
  const { open, kill, clock } = await world();
  const first = await open({ onError: () => {} });
  createHandler(first, { webhook });
  await ask(first, "a");
  await until(() => calls.length === 1);
  await kill(first);
  mounted(await open(), { webhook });
  await clock.advance("1m");
  await until(() => calls.length === 2);
  expect(calls[1].headers["webhook-id"]).toBe(calls[0].headers["webhook-id"]);
});

test("a blocked run is announced too", async () => {
  const { calls, webhook } = await receiver();
  const { open, kill } = await world();
  const job = (step) =>
    workflow({ name: "job", run: async (ctx) => [await ctx.step(step, () => 1), await ctx.signal("go")] });
  const first = await open();
  await (await first.start(job("send"), null, { id: "job" })).wait({ until: "parked" });
  await kill(first);
  await mounted(await open({ definitions: [job("post")] }), { webhook }).client.signal("job", "go");
  const { event } = await until(() => calls[0]);
  expect(event).toMatchObject({ type: "run.blocked", run: { id: "job", blocked: { code: "divergence" } } });
});
