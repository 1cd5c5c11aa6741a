import { createHash } from "node:crypto";
import { agent, graph, tool, workflow } from "keelson";
import { fromWire } from "keelson/log";
import { scriptedModel } from "keelson/testing";
import { expect, test, vi } from "vitest";
import { bank, pay, ran, sees } from "../flow/run-support.ts";
import { eventsOf, gate, openEngine, world } from "../support/engine.ts";
import { node } from "../support/test-provider.ts";
import { disputes, echo, listener, mounted, refusal, until } from "./support.ts";

test("a run is started, asks, is answered once and ends", async () => {
  const { dispute, refunds } = disputes();
  const engine = await openEngine({ definitions: [dispute] });
  const { client, clientWith, get } = mounted(engine);
  const id = "orders/A 17?%ø";
  expect(await client.start("dispute", { order: "A-17" }, { id, labels: { team: "a=b" } })).toMatchObject({ id });
  const asked = await client.wait(id);
  expect(asked).toEqual(await engine.run(id).state());
  const [request] = asked.requests;
  expect(await client.inbox()).toEqual([{ runId: id, name: "dispute", sinceMs: asked.updatedAtMs, request }]);

  await expect(client.resume(id, request.id, { cents: 901 })).rejects.toMatchObject({ code: "invalid_answer" });
  await clientWith({ actor: "ops" }).resume(id, request.id, { cents: 500 });
  const second = client.resume(id, request.id, { cents: 1 });
  await expect(second).rejects.toMatchObject({ code: "already_decided", details: { decision: { actor: "ops" } } });
  expect(fromWire((await client.wait(id)).output)).toEqual({ cents: 500, on: new Date(0) });
  expect(refunds).toEqual([{ order: "A-17", cents: 500 }]);
  expect((await (await get(`/v1/runs/${encodeURIComponent(id)}/replay`)).json()).status.kind).toBe("Completed");
  expect((await client.list({ labels: { team: "a=b" } })).runs).toHaveLength(1);
});

test("a definition is found by name or hash, and an id makes a start idempotent", async () => {
  const { client, post } = mounted(await openEngine({ definitions: [echo] }));
  const [{ hash }] = await client.definitions();
  const lookalike = { $keelson: "Date", value: 0 };
  await client.start(hash, lookalike, { id: "one" });
  expect((await post("/v1/runs", { agent: "echo", input: lookalike, run_id: "one" })).status).toBe(201);
  expect(await refusal(post("/v1/runs", { definition: "echo", input: 2, run_id: "one" }))).toEqual([409, "run_exists"]);
  expect(fromWire((await client.wait("one")).output)).toEqual(lookalike);
  expect((await client.list()).runs).toHaveLength(1);
});

test("lists are filtered and paged, and tallies and metrics count the same runs", async () => {
  const parent = workflow({ name: 'pa"rent', run: (ctx) => ctx.child(disputes().dispute, { order: "A" }) });
  const { client, get } = mounted(await openEngine({ definitions: [echo, parent] }));
  for (const id of "abcde") await client.wait((await client.start("echo", 1, { id })).id);
  const asking = await client.wait((await client.start('pa"rent', null, { id: "p" })).id);
  const ids = async (filter) => (await client.list(filter)).runs.map(({ id }) => id);

  const first = await client.list({ name: "echo", limit: 3 });
  await client.wait((await client.start("echo", 1, { id: "f" })).id);
  expect([...first.runs.map(({ id }) => id), ...(await ids({ name: "echo", cursor: first.cursor }))]).toEqual([
    ..."edcba",
  ]);
  expect(await ids({ parentId: null, status: ["waiting", "suspended"] })).toEqual(["p"]);
  expect(await ids({ parentId: "p" })).toEqual([asking.requests[0].runId]);
  expect(await client.tallies()).toContainEqual(
    expect.objectContaining({ name: "echo", status: "completed", runs: 6 }),
  );
  const metrics = (await (await get("/v1/metrics")).text()).split("\n");
  expect(metrics).toContain('keelson_runs{definition="echo",status="completed"} 6');
  expect(metrics).toContain('keelson_runs{definition="pa\\"rent",status="waiting"} 1');
  expect(metrics).toContain('keelson_open_requests{kind="question"} 1');

  await client.resume("p", asking.requests[0].id, { cents: 1 });
  expect((await client.wait("p")).status).toBe("completed");
});

test("a write in doubt is settled by a person and not sent again", async () => {
  const send = vi.fn(() => gate().opened);
  const paying = workflow({ name: "pay", run: (ctx) => ctx.step("send", send) });
  const { open, kill } = await world();
  const first = await open();
  await first.start(paying, null, { id: "pay" });
  await until(() => send.mock.calls.length === 1);
  await kill(first);
  const { client, post } = mounted(await open({ definitions: [paying] }));
  const { status, requests } = await client.wait("pay");
  expect(status).toBe("needs_reconciliation");
  const both = { request: requests[0].id, output: 1, retry: true };
  expect(await refusal(post("/v1/runs/pay/resolve", both))).toEqual([400, "bad_request"]);
  await client.resolve("pay", requests[0].id, { output: null });
  expect(await client.wait("pay")).toMatchObject({ status: "completed", output: null });
  expect(send).toHaveBeenCalledOnce();
});

test("an Error given as the fate of a write keeps its message", async () => {
  const send = vi.fn(() => gate().opened);
  const paying = workflow({ name: "pay", run: (ctx) => ctx.step("send", send).catch((error) => error.message) });
  const { open, kill } = await world();
  const first = await open();
  await first.start(paying, null, { id: "pay" });
  await until(() => send.mock.calls.length === 1);
  await kill(first);
  const { client } = mounted(await open({ definitions: [paying] }));
  await client.resolve("pay", (await client.wait("pay")).requests[0].id, { error: new Error("Card declined") });
  expect((await client.wait("pay")).output).toContain("Card declined");
});

test("runs are signalled, cancelled and abandoned", async () => {
  const engine = await openEngine({ definitions: [listener] });
  const { client, clientWith, post } = mounted(engine);
  for (const id of "sca") await client.start("listener", null, { id });
  await client.signal("s", "go", 7, { key: "k" });
  expect((await client.wait("s")).output).toBe(7);
  await clientWith({ actor: "ops" }).cancel("c", { reason: "late" });
  expect((await client.wait("c")).status).toBe("cancelled");
  expect(await eventsOf(engine.run("c"))).toContainEqual({
    kind: "CancelRequested",
    payload: { reason: "late", actor: "ops" },
  });
  expect(await (await post("/v1/runs/a/abandon", undefined, {})).json()).toMatchObject({ status: "abandoned" });
  expect(await refusal(post("/v1/runs/s/cancel", {}))).toEqual([409, "run_ended"]);
});

test("an edit is previewed, and refused if it would strand the run", async () => {
  const version = (step, version) =>
    workflow({ name: "job", version, run: async (ctx) => [await ctx.step(step, () => 1), await ctx.signal("go")] });
  const engine = await openEngine({ definitions: [version("send", "1")] });
  const { client, post } = mounted(engine);
  await client.start("job", null, { id: "job" });
  await engine.run("job").wait({ until: "parked" });
  expect((await client.preview("job")).outcome).toBe("compatible");
  engine.load(version("post", "2"));
  const { hash } = (await client.definitions()).at(-1);
  expect(await client.preview("job", { definition: hash })).toMatchObject({
    outcome: "stranded",
    divergence: { position: 1 },
  });
  expect(await refusal(post("/v1/runs/job/continue", { definition: hash }))).toEqual([409, "stranded"]);
});

test("a graph run is drawn, and forked only once its writes are acknowledged", async () => {
  let charges = 0;
  const charge = tool({ name: "charge", effect: "write", execute: () => ++charges });
  const billing = graph({ name: "billing", nodes: { charge: { kind: "tool", tool: charge } } });
  const { client, get, post } = mounted(await openEngine({ definitions: [billing, echo] }));
  await post("/v1/graph-runs", { graph_hash: billing.hash, input: {}, run_id: "g" });
  const { definition } = await client.wait("g");
  expect(await client.document(definition)).toEqual(billing.document);
  expect((await (await get("/v1/runs/g/graph")).json()).nodes).toEqual([{ node: "charge", state: "exited" }]);

  const { repeats, run: none } = await client.fork("g", { node: "charge", dryRun: true });
  expect([repeats.length, none]).toEqual([1, undefined]);
  expect(await refusal(post("/v1/runs/g/fork", { from_node: "charge" }))).toEqual([409, "write_replay_hazard"]);
  expect(await refusal(post("/v1/runs/g/fork", { from_node: "nowhere" }))).toEqual([409, "invalid_fork_node"]);
  const { run } = await client.fork("g", {
    node: "charge",
    acknowledgeWrites: [Number(repeats[0].consent)],
    id: "again",
  });
  expect((await client.wait(run.id)).output).toBe(2);
  expect((await client.forks("g")).map(({ id }) => id)).toEqual(["again"]);

  const plain = await client.start("echo", 1, { id: "plain" });
  expect(await refusal(post("/v1/graph-runs", { graph_hash: plain.definition }))).toEqual([404, "unknown_graph"]);
  expect(await refusal(get(`/v1/agents/${billing.hash}`))).toEqual([404, "unknown_agent"]);
  expect(await refusal(get("/v1/runs/plain/graph"))).toEqual([409, "not_a_graph_run"]);
  expect(await (await post("/v1/graphs/validate", billing.document)).json()).toMatchObject({ valid: true });
  const dangling = { ...billing.document, edges: [{ from: "charge", to: "mail" }] };
  expect(await (await post("/v1/graphs/validate", dangling)).json()).toMatchObject({ valid: false });
});

test("definitions can be read, and never sent", async () => {
  const helper = agent({ name: "helper", model: scriptedModel(["Hi."]), instructions: "Be brief." });
  const { get, post } = mounted(await openEngine({ definitions: [helper, echo] }));
  const { agents } = await (await get("/v1/agents")).json();
  expect(agents).toMatchObject([{ name: "helper" }]);
  expect(await (await get(`/v1/agents/${agents[0].hash}`)).text()).toContain("Be brief.");
  for (const path of ["/v1/agents", "/v1/graphs"])
    expect(await refusal(post(path, {}))).toEqual([405, "method_not_allowed"]);
  expect(await refusal(post("/v1/runs", { definition: "./agent.toml" }))).toEqual([404, "unknown_definition"]);
  expect(await refusal(post("/v1/runs", { definition: "echo", source: { file: "a.ts" } }))).toEqual([
    400,
    "bad_request",
  ]);
});

test("a flow's report leads to its screenshots, and its IR is served", async () => {
  const provider = bank({ nodes: [node({ name: "Paid" })] });
  const { engine, run, state } = await ran([pay("pay", {}, { expect: [sees("Paid")] })], { provider });
  const { client, get } = mounted(engine);
  const report = await client.report(run.id);
  expect(report).toMatchObject({
    result: "pass",
    steps: [{ stepId: "pay", source: expect.stringContaining("demo.flow.yaml") }],
  });
  const { sha256 } = report.steps[0].observations.find(({ screenshot }) => screenshot).screenshot;
  const image = await client.evidence(sha256);
  expect(image.type).toBe("image/png");
  expect(
    createHash("sha256")
      .update(Buffer.from(await image.arrayBuffer()))
      .digest("hex"),
  ).toBe(sha256);
  expect((await client.document(state.definition)).root.flowId).toBe("demo");
  expect(await (await get(`/v1/runs/${run.id}/replay`)).json()).toMatchObject({ runId: run.id });
  expect(await client.log(run.id)).toHaveLength(state.length);
});

test.each(["<!doctype html><h1>Page</h1>", '<svg xmlns="http://www.w3.org/2000/svg"/>', "%PDF-1.7"])(
  "evidence that a browser could run is only ever a download: %s",
  async (content) => {
    const { open, store } = await world();
    const engine = await open();
    const { id } = await engine.start(echo, 1);
    const hash = createHash("sha256").update(content).digest("hex");
    await store.commit([{ type: "write", blobs: [{ hash, bytes: Buffer.from(content), runId: id }] }]);
    const { get } = mounted(engine);
    const response = await get(`/v1/evidence/${hash}`);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      "content-type": "application/octet-stream",
      "content-disposition": expect.stringMatching(/^attachment/),
      "content-security-policy": expect.stringContaining("sandbox"),
      "x-content-type-options": "nosniff",
    });
    expect(await response.text()).toBe(content);
    expect(await refusal(get(`/v1/documents/${hash}`))).toEqual([404, "unknown_document"]);
  },
);
