import { open, workflow } from "keelson";
import { Client } from "keelson/client";
import { memoryStore, testClock } from "keelson/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { gate, openEngine, world } from "../support/engine.ts";
import { all, disputes, echo, framesOf, listener, mounted, ROOT, refusal, served, take, until } from "./support.ts";

const storedFrames = async (run) =>
  (await all(run.events())).map(({ position, text }) => ({ id: String(position), data: text }));
const openStreams = async (get) =>
  Number(/^keelson_open_streams (\d+)/m.exec(await (await get("/v1/metrics")).text())[1]);

const counter = (steps, pause = () => {}) =>
  workflow({
    name: "counter",
    run: async (ctx) => {
      for (let step = 0; step < steps; step++) await ctx.step("count", () => pause(step), { effect: "read" });
    },
  });

test("a stream cut at any event carries on from Last-Event-ID, on another server too", async () => {
  const { open, kill } = await world();
  const first = await open();
  const run = await first.start(counter(4));
  await run.result();
  const whole = await storedFrames(run);
  const path = `/v1/runs/${run.id}/events?from_seq=0`;
  const before = mounted(first);
  const beginnings = await Promise.all(whole.map((_, last) => take(framesOf(before.get(path)), last + 1)));
  await kill(first);
  const after = mounted(await open());
  for (const seen of beginnings) {
    const rest = await all(framesOf(after.get(path, { "last-event-id": seen.at(-1).id })));
    expect([...seen, ...rest]).toEqual([...whole, { event: "end", data: expect.stringContaining('"completed"') }]);
  }
});

test("the client follows a live run over a socket, with the server restarted after every event", async () => {
  const turns = Array.from({ length: 3 }, gate);
  const engine = await openEngine();
  const run = await engine.start(counter(3, (step) => turns[step].opened));
  let server = await served(engine);
  const seen = [];
  const onConnection = vi.fn();
  for await (const item of server.client.events(run.id, { onConnection })) {
    if (item.type !== "event") continue;
    seen.push({ id: String(item.position), data: item.text });
    await server.close();
    if (item.position % 2 === 1) turns[(item.position - 1) / 2]?.open();
    server = await served(engine, { port: Number(new URL(server.url).port) });
  }
  expect(seen).toEqual(await storedFrames(run));
  expect(onConnection.mock.calls.filter(([isConnected]) => !isConnected).length).toBeGreaterThanOrEqual(3);
});

test("an event that is cut in the middle is delivered once, and whole", async () => {
  const engine = await openEngine();
  const run = await engine.start(echo, "blåbær");
  await run.result();
  const { handler, get } = mounted(engine);
  const { byteLength } = await (await get(`/v1/runs/${run.id}/events`)).arrayBuffer();
  const whole = await all(new Client({ url: ROOT, fetch: handler }).events(run.id));
  const cutAt = (length) => {
    const fetch = vi.fn(handler).mockImplementationOnce(async (request) => {
      const response = await handler(request);
      return new Response((await response.arrayBuffer()).slice(0, length), response);
    });
    return all(new Client({ url: ROOT, fetch }).events(run.id));
  };
  for (const items of await Promise.all(Array.from({ length: byteLength / 17 }, (_, at) => cutAt(at * 17)))) {
    expect(items).toEqual(whole);
  }
});

test("a stream ends when a person is needed, or with until=ended follows another process and a child's requests", async () => {
  const { dispute } = disputes();
  const parent = workflow({ name: "parent", run: (ctx) => ctx.child(dispute, { order: "A" }) });
  const { open } = await world();
  const { client } = mounted(await open({ recover: false }));
  const { id } = await (await open()).start(parent);
  expect((await all(client.events(id))).at(-1)).toMatchObject({ type: "end", run: { status: "suspended" } });
  const items = [];
  for await (const item of client.events(id, { until: "ended" })) {
    items.push(item);
    if (item.run?.status === "suspended") await client.resume(id, item.run.requests[0].id, { cents: 1 });
  }
  expect(items.at(-1)).toMatchObject({ type: "end", run: { status: "completed" } });
  expect(items.flatMap(({ text }) => text ?? [])).toEqual(await client.log(id));
});

test("a stream makes no query while it keeps up, and none while its reader takes nothing", async () => {
  const clock = testClock();
  const store = await memoryStore(clock);
  const turns = Array.from({ length: 2 }, gate);
  const engine = await open({ store, clock });
  onTestFinished(() => engine.close().then(() => store.close()));
  const run = await engine.start(counter(200, (step) => turns[[100, 101].indexOf(step)]?.opened));
  await until(async () => (await run.state()).length === 202);
  const entries = vi.spyOn(store, "entries");
  const reader = (await mounted(engine).get(`/v1/runs/${run.id}/events`)).body.getReader();
  const readTo = async (id) => {
    while (!Buffer.from((await reader.read()).value).includes(`id: ${id}\n`));
  };
  await readTo(201);
  entries.mockClear();
  await reader.read();
  const rows = vi.spyOn(store, "run");
  turns[0].open();
  await readTo(203);
  expect([entries.mock.calls, rows.mock.calls]).toEqual([[], []]);

  entries.mockClear();
  turns[1].open();
  await run.result();
  expect(entries).not.toHaveBeenCalled();
  await readTo(401);
});

test("a reader that stalls on a log of large events is given a small part of it", async () => {
  const engine = await openEngine();
  const large = workflow({
    name: "large",
    run: async (ctx) => {
      for (let step = 0; step < 40; step++) await ctx.step("read", () => "x".repeat(100_000), { effect: "read" });
    },
  });
  const run = await engine.start(large);
  await run.result();
  const chunks = await all((await mounted(engine).get(`/v1/runs/${run.id}/events`)).body);
  expect(Buffer.concat(chunks).length).toBeGreaterThan(4_000_000);
  expect(Math.max(...chunks.map(({ length }) => length))).toBeLessThan(1_500_000);
});

test("a child's request is announced while its parent is still at work", async () => {
  const [begin, work] = [gate(), gate()];
  const parent = workflow({
    name: "parent",
    run: async (ctx) => {
      await ctx.step("begin", () => begin.opened, { effect: "read" });
      const working = ctx.step("work", () => work.opened, { effect: "read" });
      await Promise.all([working, ctx.child(disputes().dispute, { order: "A" })]);
    },
  });
  const engine = await openEngine();
  const { id } = await engine.start(parent);
  for await (const { run } of mounted(engine).client.events(id)) {
    if (run) begin.open();
    if (!run?.requests.length) continue;
    expect(run).toMatchObject({ status: "running", requests: [{ reason: "Refund?" }] });
    break;
  }
  work.open();
  expect.assertions(1);
});

test("a reader that leaves, or only asks for the headers, holds nothing", async () => {
  const engine = await openEngine();
  const { id } = await engine.start(listener);
  const { url } = await served(engine);
  const get = (path, init) => fetch(url + path, init);
  const leaving = new AbortController();
  for (const stream of ["events", "tokens", "stream"]) {
    await get(`/v1/runs/${id}/${stream}`, { method: "HEAD" });
    await get(`/v1/runs/${id}/${stream}`, { signal: leaving.signal });
  }
  expect(await openStreams(get)).toBe(3);
  leaving.abort();
  await until(async () => (await openStreams(get)) === 0);
});

test("a position that the log does not have is refused, and the client does not try for ever", async () => {
  const engine = await openEngine();
  const run = await engine.start(echo, 1);
  await run.result();
  const { get, client } = mounted(engine);
  expect(await refusal(get(`/v1/runs/${run.id}/events`, { "last-event-id": "x" }))).toEqual([400, "bad_request"]);
  await expect(all(client.events(run.id, { from: 3 }))).rejects.toMatchObject({ code: "invalid_cursor" });
  await expect(all(client.events("nobody"))).rejects.toMatchObject({ code: "unknown_run" });
});

test("a damaged log is an error with its cause, and never a shorter log", async () => {
  const clock = testClock();
  const store = await memoryStore(clock);
  const engine = await open({ store, clock, onError: () => {} });
  onTestFinished(() => engine.close().then(() => store.close()));
  const run = await engine.start(echo, 1);
  await run.result();
  vi.spyOn(store, "entries").mockResolvedValue([]);
  const { client } = mounted(engine);
  await expect(client.log(run.id)).rejects.toMatchObject({ code: "chain_broken" });
  await expect(all(client.events(run.id))).rejects.toMatchObject({ code: "chain_broken" });
});

test("an imported log with line breaks inside its events still has one line for each", async () => {
  const origin = await (await openEngine()).start(listener);
  await origin.wait({ until: "parked" });
  const events = (await storedFrames(origin)).map(({ data }) => JSON.parse(data));
  const engine = await openEngine();
  const { id } = await engine.import(JSON.stringify(events, null, 2).replaceAll("\n", "\r\n"));
  const { client } = mounted(engine);
  expect((await client.log(id)).map((line) => JSON.parse(line))).toEqual(events);
  expect((await all(client.events(id))).flatMap(({ text }) => (text ? JSON.parse(text) : []))).toEqual(events);
  expect(await all(client.tokens(id))).toEqual([]);
});
