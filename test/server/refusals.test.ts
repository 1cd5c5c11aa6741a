import fc from "fast-check";
import { graph, tool } from "keelson";
import { createHandler, serve } from "keelson/server";
import { expect, test, vi } from "vitest";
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

const deep = `{"definition":"echo","input":${"[".repeat(100_000)}${"]".repeat(100_000)}}`;

test.each([
  ["broken JSON", '{"definition":', 400, "bad_request"],
  ["an array", "[]", 400, "bad_request"],
  ["null", "null", 400, "bad_request"],
  ["nothing", "", 400, "bad_request"],
  ["Latin-1", Buffer.from('{"definition":"echo","input":"blå"}', "latin1"), 400, "bad_request"],
  ["deep nesting", deep, 400, "bad_request"],
  ["a number that would be rounded", '{"definition":"echo","input":[9007199254740993]}', 400, "bad_request"],
  ["a number too large to hold", '{"definition":"echo","input":1e999}', 400, "bad_request"],
  ["a key given twice", '{"definition":"echo","input":1,"input":2}', 400, "bad_request"],
  ["a body that breaks off", new ReadableStream({ pull: (body) => body.error(new Error("cut")) }), 400, "bad_request"],
  ["two definitions", { definition: "echo", agent: "echo" }, 400, "bad_request"],
  ["an id that no URL can hold", { definition: "echo", run_id: ".." }, 400, "bad_request"],
  ["an id with a control character", { definition: "echo", run_id: "a\0" }, 400, "invalid_name"],
  ["a long label", { definition: "echo", labels: { a: "x".repeat(300) } }, 400, "invalid_labels"],
  ["input that does not fit", { definition: "dispute", input: { order: 1 } }, 400, "invalid_input"],
  ["too many bytes", { definition: "echo", input: "x".repeat(5_000_000) }, 413, "body_too_large"],
])("a start with %s is refused, and stores nothing", async (_name, body, status, code) => {
  const { post, client } = mounted(await openEngine({ definitions: [echo, disputes().dispute] }));
  expect(await refusal(post("/v1/runs", body))).toEqual([status, code]);
  expect((await client.list()).runs).toEqual([]);
});

test("a refusal names the cause", async () => {
  const { post, get } = mounted(await openEngine({ definitions: [echo] }));
  const said = async (answer) => (await (await answer).json()).error;
  expect((await said(post("/v1/runs", { definition: "echo", runId: "a" }))).message).toContain('did you mean "run_id"');
  expect((await said(get("/v1/runs?status=done"))).message).toContain("completed");
  expect((await said(get("/v1/runs?label=a=1&label=a=2"))).message).toContain("twice");
  const form = { "content-type": "application/x-www-form-urlencoded" };
  expect(await said(post("/v1/runs", {}, form))).toMatchObject({ code: "unsupported_media_type" });
  expect(await refusal(get("/v1/run"))).toEqual([404, "not_found"]);
  expect((await get("/v1/runs/a/cancel")).headers.get("allow")).toBe("POST");
  expect((await post("/v1/runs", '\ufeff{"definition":"echo"}')).status).toBe(201);
});

test("a body without end is refused as soon as it passes the limit", async () => {
  const { post } = mounted(await openEngine(), { maxBodyBytes: 1000 });
  const pull = vi.fn((controller) => controller.enqueue(new Uint8Array(100)));
  expect(await refusal(post("/v1/runs", new ReadableStream({ pull })))).toEqual([413, "body_too_large"]);
  expect(pull.mock.calls.length).toBeLessThan(20);
});

test("an unexpected error is reported to the operator and not shown to the caller", async () => {
  const onError = vi.fn();
  const failure = new Error("password=hunter2");
  const { get } = mounted(await openEngine({ onError }), { authenticate: () => Promise.reject(failure) });
  const response = await get("/v1/runs");
  expect([response.status, onError.mock.calls]).toEqual([500, [[failure]]]);
  expect(await response.text()).not.toContain("hunter2");
});

const GOOD = {
  ...{ definition: "chain", request: "question-3", input: {}, name: "go", id: "chat" },
  messages: [{ id: "1", role: "user", parts: [{ type: "text", text: "Hi" }] }],
};

test("no route of the OpenAPI document answers arbitrary input with a 500", async () => {
  const noop = tool({ name: "noop", effect: "read", execute: () => 1 });
  const chain = graph({ name: "chain", nodes: { noop: { kind: "tool", tool: noop } } });
  const { dispute } = disputes();
  const errors = [];
  const engine = await openEngine({ definitions: [echo, dispute, chain], onError: (error) => errors.push(error) });
  await (await engine.start(chain, {}, { id: "ended" })).wait();
  const { get, post } = mounted(engine);
  const { paths } = await (await get("/v1/openapi.json")).json();
  const words = fc.constantFrom(
    "echo",
    "chain",
    "noop",
    "question-3",
    "all",
    "0",
    "",
    "\0",
    "\ud800",
    "__proto__",
    "x".repeat(300),
  );
  const values = fc.oneof(
    words,
    words,
    fc.jsonValue({ maxDepth: 2 }),
    fc.nat(9),
    fc.array(words),
    fc.dictionary(words, words),
  );
  const texts = fc.oneof(words, fc.string(), fc.integer().map(String)).map((text) => text.toWellFormed());
  const some = (keys, arbitrary) =>
    fc.record(Object.fromEntries(keys.map((key) => [key, arbitrary])), { requiredKeys: [] });
  const statuses = new Set();

  for (const [template, operations] of Object.entries(paths)) {
    const { id: asking } = await (await engine.start(dispute, { order: "A" })).wait();
    for (const [method, { parameters = [], requestBody }] of Object.entries(operations)) {
      const fields = Object.keys(requestBody?.content["application/json"].schema.properties ?? {});
      const query = some(
        parameters.filter((one) => one.in === "query").map(({ name }) => name),
        texts,
      );
      const ids = fc.constantFrom(asking, asking, "ended", "ended", "%00", "%E0%A4%A", "x".repeat(3000));
      // One bad field in a good body gets further than a body of nothing but bad fields.
      const good = template.endsWith("validate")
        ? chain.document
        : Object.fromEntries(fields.map((key) => [key, key === "graph_hash" ? chain.hash : GOOD[key]]));
      const field = fc.constantFrom("unknown", ...Object.keys(good));
      const body = fc.tuple(field, values).map(([key, value]) => ({ ...good, [key]: value }));
      const numRuns = method === "post" ? 40 : 8;
      for (const [id, given, json] of fc.sample(fc.tuple(ids, query, body), { seed: 7, numRuns })) {
        const path = `${template.replace(/\{\w+\}/, id)}?${new URLSearchParams(given)}`;
        const response = await (method === "get" ? get(path) : post(path, json));
        statuses.add(response.status);
        expect(response.status, `${path} ${JSON.stringify(json)} ${errors[0]?.stack}`).toBeLessThan(500);
        if (response.ok) await response.body?.cancel();
        else expect((await response.json()).error.code).toMatch(/^[a-z_]+$/);
      }
    }
  }
  expect([...statuses]).toEqual(expect.arrayContaining([200, 201, 400, 404, 409]));
  expect(errors).toEqual([]);
});
