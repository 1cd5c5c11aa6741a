import { createHandler, serve } from "keelson/server";
import { expect, test } from "vitest";
import { eventsOf, openEngine } from "../support/engine.ts";
import { all, disputes, echo, mounted, refusal, served } from "./support.ts";

test("it listens on loopback, and refuses any other address without a token", async () => {
  const engine = await openEngine();
  const { url, client } = await served(engine);
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  expect((await client.list()).runs).toEqual([]);
  for (const bind of ["0.0.0.0", "::", ""]) {
    await expect(serve(engine, { port: 0, bind })).rejects.toMatchObject({ code: "token_required" });
  }
  await expect(serve(engine, { port: Number(new URL(url).port) })).rejects.toMatchObject({ code: "cannot_listen" });
  expect(() => createHandler(engine, { hosts: ["runs.example"] })).toThrow(/Without a token/);
  for (const options of [{ token: "" }, { token: { ops: undefined } }, { tokn: "secret" }, { basePath: '/a"b' }]) {
    expect(() => createHandler(engine, options)).toThrow(expect.objectContaining({ code: "invalid_option" }));
  }
});

test("with a token, every route that has data needs it", async () => {
  const { get, post, clientWith } = mounted(await openEngine({ definitions: [echo] }), { token: "secret\n" });
  const { paths } = await (await get("/v1/openapi.json")).json();
  const open = [];
  for (const [template, operations] of Object.entries(paths)) {
    const [path, headers] = [template.replace(/\{\w+\}/, "x"), { authorization: "Bearer secre" }];
    for (const method of Object.keys(operations)) {
      if ((await (method === "get" ? get(path, headers) : post(path, {}, headers))).status !== 401) open.push(path);
    }
  }
  expect(open).toEqual(["/v1/health", "/v1/openapi.json"]);
  expect((await get("/v1/runs")).headers.get("www-authenticate")).toBe("Bearer");
  const client = clientWith({ token: "secret" });
  const { id } = await client.start("echo", 1);
  expect((await all(client.events(id))).at(-1).run.output).toBe(1);
});

test("an answer is recorded under the name that the credentials give, whatever the body claims", async () => {
  const engine = await openEngine({ definitions: [disputes().dispute] });
  const answerer = async (options, credentials) => {
    const client = mounted(engine, options).clientWith(credentials);
    const { id, requests } = await client.wait((await client.start("dispute", { order: "A" })).id);
    await client.resume(id, requests[0].id, { cents: 1 });
    await client.wait(id);
    return (await eventsOf(engine.run(id))).find(({ kind }) => kind === "Resumed").payload.actor;
  };
  expect(await answerer({ token: { ops: "one", finance: "two" } }, { token: "two", actor: "ops" })).toBe("finance");
  expect(await answerer({ authenticate: () => "support" }, { actor: "ops" })).toBe("support");
  expect(await answerer({ token: "one" }, { token: "one", actor: "ops" })).toBe("ops");
  expect(await answerer({}, {})).toBe("http");
  expect(await refusal(mounted(engine, { authenticate: () => undefined }).get("/v1/runs"))).toEqual([
    401,
    "unauthorized",
  ]);
});

test("only its own names are answered", async () => {
  const engine = await openEngine();
  const status = async (options, host) => (await mounted(engine, options).get("/v1/health", { host })).status;
  for (const host of ["localhost:4400", "127.0.0.1", "[::1]:80", "app.localhost"])
    expect(await status({}, host)).toBe(200);
  for (const host of ["other.example", "localhost.other.example", "192.0.2.1", ""])
    expect(await status({}, host)).toBe(403);
  const named = { token: "secret", hosts: ["Runs.example"] };
  expect(
    await Promise.all(["runs.example:8443", "192.0.2.1", "other.example"].map((host) => status(named, host))),
  ).toEqual([200, 200, 403]);
});

test("pages of other sites are refused unless they are allowed", async () => {
  const engine = await openEngine({ definitions: [echo] });
  const { post, handler, client } = mounted(engine, { origins: ["https://app.example/"] });
  const start = (origin) => post("/v1/runs", { definition: "echo" }, { origin, "content-type": "application/json" });
  for (const origin of ["https://other.example", "http://localhost:3000", "null"]) {
    expect(await refusal(start(origin))).toEqual([403, "forbidden_origin"]);
  }
  expect((await client.list()).runs).toEqual([]);
  expect((await start("http://localhost")).status).toBe(201);
  expect((await start("https://app.example")).headers.get("access-control-allow-origin")).toBe("https://app.example");
  const headers = {
    origin: "https://app.example",
    "access-control-request-method": "GET",
    "access-control-request-headers": "last-event-id",
  };
  const preflight = await handler(new Request("http://localhost/v1/runs/a/events", { method: "OPTIONS", headers }));
  expect([preflight.status, preflight.headers.get("access-control-allow-headers")]).toEqual([204, "last-event-id"]);
});

test("under a base path it answers with the prefix or without, and deep links lead into the inspector", async () => {
  const { get } = mounted(await openEngine(), { basePath: "admin/keelson/", token: "secret" });
  for (const path of ["/admin/keelson/v1/health", "/v1/health"]) expect((await get(path)).status).toBe(200);
  expect((await (await get("/v1/openapi.json")).json()).servers).toEqual([{ url: "/admin/keelson" }]);
  expect((await get("/admin/keelson/runs/a%2Fb")).headers.get("location")).toBe("/admin/keelson/#/runs/a%2Fb");
  expect(await refusal(get("/admin/keelson/assets/..%2Findex.html"))).toEqual([404, "not_found"]);
});
