import { describe, expect, it } from "vitest";
import { mayHaveApplied } from "../../src/flow/provider.ts";
import { http } from "../../src/providers/http/http.ts";
import { BLIND, SECRET, serve, session, unmet } from "./support.ts";

const json = (response, value, status = 200, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));
const READ = { effect: "readonly" };

async function against(handle, settings = {}) {
  const server = await serve(handle);
  const opened = await session(http({ allowHosts: [server.host], ...settings }));
  return {
    server,
    ...opened,
    post: (args = {}) => opened.call("http.request", { method: "POST", url: server.url, ...args }),
  };
}

describe("the http provider", () => {
  it("passes the conformance suite", async () => {
    const server = await serve(({ url, body }, response) => url === "/hang" || json(response, { body }));
    const request = (method, path, body?) => ({
      action: "http.request",
      args: { method, url: server.url + path, ...(body && { body }) },
    });
    const samples = {
      read: request("GET", "/"),
      write: {
        ...request("POST", "/write"),
        count: () => server.requests.filter(({ url }) => url === "/write").length,
      },
      hang: request("POST", "/hang"),
      echo: (text) => request("POST", "/", { text }),
    };
    expect(await unmet(http({ allowHosts: [server.host] }), samples)).toEqual(BLIND);
  });

  it("keeps a long id exact", async () => {
    const body = '{"id":12345678901234567890,"n":1234567890123456,"s":"a\\" 12345678901234567890"}';
    const { post } = await against((_, response) => response.writeHead(200, { "content-type": "text/json" }).end(body));
    expect((await post()).result.output.body).toEqual({
      id: "12345678901234567890",
      n: 1234567890123456,
      s: 'a" 12345678901234567890',
    });
  });

  it("sends query, headers, body and the key, and takes any status as an answer", async () => {
    const { server, post } = await against((_, response) => json(response, { no: "way" }, 500));
    const outcome = await post({
      url: `${server.url}/a?x=1`,
      query: { q: "a&b=c", n: 2 },
      headers: { "X-N": 3 },
      body: { json: { a: null } },
    });
    expect(outcome.result.output).toMatchObject({ status: 500, body: { no: "way" }, redirects: [] });
    expect(server.requests).toMatchObject([
      {
        url: "/a?x=1&q=a%26b%3Dc&n=2",
        body: '{"a":null}',
        headers: { "idempotency-key": "key-1", "x-n": "3", "content-type": "application/json" },
      },
    ]);
    await post({ body: { form: { a: "é &" } }, idempotencyKey: "mine" });
    expect(server.requests[1]).toMatchObject({ body: "a=%C3%A9+%26", headers: { "idempotency-key": "mine" } });
  });

  it("refuses a host that is not allowed and says how to allow it", async () => {
    const other = await serve((_, response) => response.end());
    const { post } = await against(() => {});
    const { error } = await post({ url: other.url });
    expect(error).toMatchObject({ code: "host_not_allowed", retryable: false });
    expect(error.message).toContain(`--allow-host ${other.host}`);
    expect((await post({ url: "ftp://127.0.0.1/" })).error.code).toBe("bind_arguments_invalid");
    expect(other.requests).toEqual([]);
    expect(() => http({ allowHosts: [other.url] })).toThrow("is not a host");
  });

  it("holds every redirect to the list, and does not claim that the first request was not applied", async () => {
    const other = await serve((_, response) => response.end());
    const { post } = await against((_, response) => response.writeHead(307, { location: other.url }).end());
    const outcome = await post();
    expect(outcome.error.message).toContain("--allow-host");
    expect(mayHaveApplied(outcome)).toBe(true);
    expect(other.requests).toEqual([]);
  });

  it("follows a redirect without taking credentials to another origin, at most five times", async () => {
    const other = await serve((_, response) => response.end("there"));
    const { server, post, call } = await against(
      ({ url }, response) => response.writeHead(303, { location: url === "/loop" ? url : other.url }).end(),
      { allowHosts: ["127.0.0.1"] },
    );
    const { result } = await post({ headers: { "X-Api-Key": "k" }, body: { text: "hi" } });
    expect(result.output).toMatchObject({ body: "there", redirects: [{ status: 303, url: `${other.url}/` }] });
    expect(other.requests).toMatchObject([{ method: "GET", body: "" }]);
    expect(other.requests[0].headers).not.toHaveProperty("x-api-key");
    expect((await call("http.request", { method: "GET", url: `${server.url}/loop` }, READ)).error.code).toBe(
      "too_many_redirects",
    );
    expect(server.requests).toHaveLength(1 + 6);
  });

  it("may retry what was never sent, but not a failed handshake", async () => {
    const { server, post } = await against(() => {});
    expect((await post({ url: `https://${server.host}` })).error).toMatchObject({
      code: "tls_failed",
      retryable: false,
    });
    await server.close();
    const outcome = await post();
    expect(outcome.error).toMatchObject({ code: "connection_failed", retryable: true });
    expect(mayHaveApplied(outcome)).toBe(false);
  });

  it.each([
    ["before the answer", (_, response) => response.destroy()],
    [
      "in the middle of the answer",
      (_, response) => response.writeHead(200, { "content-length": 9 }).write("a", () => response.destroy()),
    ],
  ])("leaves a mutation in doubt when the connection is lost %s, and lets a read retry", async (_, handle) => {
    const { server, requestFor, send, fate, call } = await against(handle);
    const request = requestFor("http.request", { method: "POST", url: server.url });
    await expect(send(request)).rejects.toMatchObject({ name: "InDoubt" });
    expect(await fate(request)).toEqual({ fate: "startedNoTerminal" });
    expect(server.requests).toHaveLength(1);
    expect((await call("http.request", { method: "GET", url: server.url }, READ)).error.retryable).toBe(true);
  });

  it("sends nothing for a POST that claims to be readonly or a header that holds a line break", async () => {
    const { server, call, post } = await against((_, response) => response.end());
    expect((await call("http.request", { method: "POST", url: server.url }, READ)).error.message).toContain(
      "effect: mutating",
    );
    expect((await post({ headers: { a: "b\r\nc: d" } })).error.code).toBe("bind_arguments_invalid");
    expect(server.requests).toEqual([]);
  });

  it("hides cookies, named body paths and secrets, also in a body too large to inline", async () => {
    const { post, evidence } = await against(
      ({ body }, response) =>
        json(response, { users: [{ token: "t0k", said: SECRET }], pad: "x".repeat(Number(body)) }, 200, {
          "set-cookie": "sid=1",
        }),
      { redactBodyPaths: ["users.*.token"] },
    );
    const users = [{ token: "[REDACTED]", said: "[REDACTED]" }];
    expect((await post()).result.output).toMatchObject({ headers: { "set-cookie": "[REDACTED]" }, body: { users } });
    const { result } = await post({ body: { text: "300000" } });
    expect(result.output.body).toBeUndefined();
    expect(result.output.bodyEvidenceSha256).toBe(result.evidence[0].sha256);
    expect(JSON.parse(await evidence(result.evidence[0])).users).toEqual(users);
  });

  it("refuses a response above 16 MiB", async () => {
    const { server, call } = await against((_, response) => response.end(Buffer.alloc(17 * 1024 * 1024)));
    expect((await call("http.request", { method: "GET", url: server.url }, READ)).error.code).toBe(
      "response_too_large",
    );
  });
});
