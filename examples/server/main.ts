// A run is started over HTTP, a webhook says that it needs a person, and the answer is recorded under their name.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { open, workflow } from "keelson";
import { Client } from "keelson/client";
import { serve, verifyWebhook } from "keelson/server";
import { z } from "zod";

const refund = workflow({
  name: "refund",
  run: async (ctx, { order }: { order: string }) => {
    const { cents } = await ctx.suspend({ reason: `Refund ${order}?`, schema: z.object({ cents: z.int() }) });
    return ctx.step("pay", () => `Refunded ${cents} cents.`);
  },
});

const [token, secret] = [randomUUID(), randomUUID()];
const receiver = createServer().listen(0, "127.0.0.1");
await once(receiver, "listening");
const hookUrl = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
const called = once(receiver, "request");

const engine = await open({ store: ":memory:", definitions: [refund] });
const server = await serve(engine, { port: 0, token: { finance: token }, webhook: { url: hookUrl, secret } });
const client = new Client({ url: server.url, token });
await client.start("refund", { order: "A-17" });

const [incoming, outgoing] = await called;
const hook = new Request(hookUrl, { method: "POST", headers: incoming.headers, body: await text(incoming) });
const { run, request, url } = await verifyWebhook(hook, secret);
outgoing.end();
assert(request);
console.log(`${request.reason} ${url}`);

await client.resume(run.id, request.id, { cents: 500 });
const { output } = await client.wait(run.id);
console.log(output);
assert.equal(output, "Refunded 500 cents.");
assert((await client.log(run.id)).some((line) => line.includes('"actor":"finance"')));

await server.close();
await engine.close();
receiver.close();
