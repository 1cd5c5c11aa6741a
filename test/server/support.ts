import { tool, workflow } from "keelson";
import { Client } from "keelson/client";
import { createHandler, serve } from "keelson/server";
import { onTestFinished, vi } from "vitest";
import { z } from "zod";

export const ROOT = "http://localhost";

export const until = (condition) => vi.waitUntil(condition, { timeout: 20_000, interval: 5 });

/** A handler, reached without a socket. */
export function mounted(engine, options = {}) {
  const handler = createHandler(engine, options);
  onTestFinished(handler.close);
  const get = (path, headers) => handler(new Request(ROOT + path, { headers }));
  const post = (path, body, headers = { "content-type": "application/json" }) => {
    const isRaw = typeof body === "string" || body instanceof Uint8Array || body instanceof ReadableStream;
    const init = { method: "POST", headers, body: isRaw ? body : JSON.stringify(body), duplex: "half" };
    return handler(new Request(ROOT + path, init));
  };
  const clientWith = (more) => new Client({ url: ROOT, fetch: handler, ...more });
  return { handler, get, post, clientWith, client: clientWith() };
}

export async function served(engine, options = {}) {
  const server = await serve(engine, { port: 0, ...options });
  onTestFinished(server.close);
  return { ...server, client: new Client({ url: server.url }) };
}

export async function refusal(answer) {
  const response = await answer;
  return [response.status, (await response.json()).error?.code];
}

export async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

/** Reads server-sent events with no help from the client. Leaving the loop cuts the connection. */
export async function* framesOf(response) {
  let rest = "";
  for await (const text of (await response).body.pipeThrough(new TextDecoderStream())) {
    const blocks = (rest + text).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks.filter((block) => block !== ":")) {
      yield Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s, 2)));
    }
  }
}

export async function take(items, count) {
  const list = [];
  for await (const item of items) if (list.push(item) === count) break;
  return list;
}

/** Asks how much to refund, then writes. */
export function disputes() {
  const refunds = [];
  const refund = tool({ name: "refund", effect: "write", execute: (input) => refunds.push(input) });
  const dispute = workflow({
    name: "dispute",
    inputSchema: z.object({ order: z.string() }),
    run: async (ctx, { order }) => {
      await ctx.step("load", () => 900, { effect: "read" });
      const { cents } = await ctx.suspend({ reason: "Refund?", schema: z.object({ cents: z.number().max(900) }) });
      await ctx.call(refund, { order, cents });
      return { cents, on: new Date(0) };
    },
  });
  return { dispute, refunds };
}

export const echo = workflow({ name: "echo", run: (_ctx, input) => input });
export const listener = workflow({ name: "listener", run: (ctx) => ctx.signal("go") });
