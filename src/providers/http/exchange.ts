import type { IncomingMessage } from "node:http";
import { InDoubt } from "../../kernel/effect-errors.ts";
import { describeError, KeelsonError } from "../../log/errors.ts";
import { notApplied } from "../define/failure.ts";
import { allowedUrl, type HostRule } from "../hosts.ts";

const MAX_REDIRECTS = 5;
const MAX_BODY_BYTES = 16 * 1024 * 1024;
const REDIRECTS = [301, 302, 303, 307, 308];
/** Any other header may be a credential, and stays with the origin it was written for. */
const PORTABLE_HEADERS = ["accept", "content-type", "user-agent", "idempotency-key"];

export interface Outgoing {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body?: string;
}

export interface Incoming {
  response: IncomingMessage;
  body: Buffer;
  redirects: { status: number; url: string }[];
}

/** Sends the request and follows redirects to allowed hosts. */
export async function exchange(first: Outgoing, rules: readonly HostRule[], signal: AbortSignal): Promise<Incoming> {
  const redirects: Incoming["redirects"] = [];
  let request = first;
  let response = await send(request, signal);
  while (REDIRECTS.includes(response.statusCode ?? 0) && response.headers.location !== undefined) {
    const status = response.statusCode ?? 0;
    response.destroy();
    if (redirects.length === MAX_REDIRECTS)
      throw new KeelsonError("too_many_redirects", {
        message: `${first.url.host} redirected more than ${MAX_REDIRECTS} times.`,
      });
    request = redirected(request, status, allowedUrl(response.headers.location, rules, request.url));
    redirects.push({ status, url: request.url.href });
    // The first request was delivered, so no failure from here on shows that nothing happened.
    response = await send(request, signal).catch((error: unknown) => {
      throw new InDoubt(`After a redirect: ${describeError(error)}`);
    });
  }
  return { response, body: await readBody(response), redirects };
}

function redirected(request: Outgoing, status: number, url: URL): Outgoing {
  const becomesGet = status === 303 ? request.method !== "HEAD" : status < 303 && request.method === "POST";
  const kept = Object.entries(request.headers).filter(
    ([name]) =>
      (url.origin === request.url.origin || PORTABLE_HEADERS.includes(name)) &&
      !(becomesGet && name.startsWith("content-")),
  );
  return { ...(becomesGet ? { method: "GET" } : request), url, headers: Object.fromEntries(kept) };
}

/** Each request has a connection of its own: only then does an error before "connect" prove that nothing was sent. */
async function send({ method, url, headers, body }: Outgoing, signal: AbortSignal): Promise<IncomingMessage> {
  const secure = url.protocol === "https:";
  const client = await (secure ? import("node:https") : import("node:http"));
  const length = body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
  return new Promise((resolve, reject) => {
    let stage: "connecting" | "handshake" | "sending" = "connecting";
    const request = client.request(url, { method, headers: { ...headers, ...length }, signal, agent: false }, resolve);
    request.on("socket", (socket) => {
      socket.once("connect", () => {
        stage = secure ? "handshake" : "sending";
      });
      socket.once("secureConnect", () => {
        stage = "sending";
      });
    });
    request.on("error", (error: NodeJS.ErrnoException) => {
      const why = error.message || error.code;
      if (stage === "sending")
        reject(new InDoubt(`The connection to ${url.host} was lost after the request was sent: ${why}`));
      else if (stage === "handshake" && error.code !== "ECONNRESET")
        reject(notApplied("tls_failed", `TLS with ${url.host} failed: ${why}`));
      else reject(notApplied("connection_failed", `Cannot connect to ${url.host}: ${why}`, { retry: true }));
    });
    request.end(body);
  });
}

async function readBody(response: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES)
      throw new KeelsonError("response_too_large", {
        message: `The response (status ${response.statusCode}) is larger than 16 MiB.`,
        hint: "Ask for less, or download it with a process step.",
      });
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
