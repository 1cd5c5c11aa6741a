import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { detachedRequest } from "../../src/flow/provider.ts";
import { checkProvider } from "../../src/testing/provider-conformance.ts";

export const SECRET = "made-up-hunter2";
const redact = (value) => JSON.parse(JSON.stringify(value).replaceAll(SECRET, "[REDACTED]"));

/** A session with short ways to call it. Pass an earlier one's `request` for the next segment of its run. */
export async function openSession(provider, request = detachedRequest({ redact })) {
  const session = await provider.openSession(request);
  const requestFor = (actionName, args, more = {}) => ({
    callId: randomUUID(),
    idempotencyKey: "key-1",
    actionName,
    arguments: args,
    effect: "mutating",
    idempotent: false,
    ...more,
  });
  const send = (call, signal = new AbortController().signal) => session.execute(call, signal);
  const call = (actionName, args, more?) => send(requestFor(actionName, args, more));
  return {
    session,
    request,
    requestFor,
    send,
    call,
    fate: (sent) => session.reconcile(sent, new AbortController().signal),
    async output(actionName, args, more?) {
      const outcome = await call(actionName, args, more);
      expect(outcome.error).toBeUndefined();
      return outcome.result.output;
    },
    evidence: async (asset) => new TextDecoder().decode(await session.fetchEvidence(asset)),
  };
}

/** A session that ends with the test. */
export async function session(provider, request?) {
  const opened = await openSession(provider, request);
  onTestFinished(() => opened.session.end("shutdown"));
  return opened;
}

/** A loopback server that records what it gets. */
export async function listen(handle) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const seen = { method: request.method, url: request.url, headers: request.headers, body: await text(request) };
    requests.push(seen);
    handle(seen, response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const host = `127.0.0.1:${server.address().port}`;
  const close = () => new Promise((closed) => server.close(closed).closeAllConnections());
  return { host, url: `http://${host}`, requests, close };
}

export async function serve(handle) {
  const server = await listen(handle);
  onTestFinished(async () => void (await server.close()));
  return server;
}

export function folder() {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "keelson-providers-")));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

/** The checks of the conformance suite that did not pass. */
export async function unmet(provider, samples) {
  return (await checkProvider(provider, samples)).filter(({ status }) => status !== "passed");
}

export const BLIND = [
  { name: expect.stringContaining("observation"), status: "skipped", reason: "it has no verify channels" },
];
