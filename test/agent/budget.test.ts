import { agent, tool, workflow } from "keelson";
import { scriptedModel } from "keelson/testing";
import { describe, expect, test, vi } from "vitest";
import { gate, openEngine, world } from "../support/engine.ts";
import { hang, PRICING, payloadsOf, until } from "./support.ts";

const look = tool({ name: "look", effect: "read", execute: () => "nothing" });
const usage = { inputTokens: 1000, outputTokens: 1000 };

describe("an agent's own budget", () => {
  test.each([
    ["steps", { steps: 2 }, { steps: 2 }],
    ["tokens", { tokens: 3000 }, { tokens: 4000 }],
    ["cost_usd", { costUsd: 0.03 }, { cost_usd: 1 }],
    ["wall_time", { wallTime: "3m" }, { wall_time_seconds: 3600 }],
  ])("in %s parks the run, again after an empty answer, and a raise resumes it", async (kind, budget, extend) => {
    const place = await world();
    let calls = 0;
    const model = scriptedModel(async ({ turn }) => {
      calls++;
      await place.clock.advance("2m");
      return turn < 3 ? { calls: [{ tool: "look" }], usage } : "done";
    });
    const run = await (await place.open()).start(
      agent({ name: "a", model, tools: [look], budget, pricing: PRICING }),
      "go",
    );
    const parked = await run.wait();
    expect(parked).toMatchObject({ status: "budget_exceeded", requests: [{ details: { budget: kind } }] });
    await run.resume(parked.requests[0].id, {});
    const again = await run.wait();
    expect([again.status, calls]).toEqual(["budget_exceeded", 2]);
    await run.resume(again.requests[0].id, { extend });
    expect([await run.result(), calls]).toEqual(["done", 4]);
  });

  test("is used up by crashes in the middle of a call, and replay charges nothing", async () => {
    let calls = 0;
    const model = scriptedModel((turn) => (++calls <= 5 ? hang(turn) : { text: "done", usage }));
    const support = agent({ name: "a", model, pricing: PRICING, maxOutputTokens: 1000, budget: { costUsd: 0.07 } });
    const place = await world();
    let engine = await place.open({ definitions: [support] });
    const { id } = await engine.start(support, "go");
    for (let crashes = 1; crashes <= 5; crashes++) {
      await until(() => calls === crashes);
      await place.kill(engine);
      engine = await place.open({ definitions: [support] });
    }
    const run = engine.run(id);
    const parked = await run.wait();
    expect([parked.status, calls]).toEqual(["budget_exceeded", 5]);
    expect((await payloadsOf(run, "AttemptFailed")).map(({ estimated }) => estimated)).toEqual(Array(5).fill(true));
    expect(parked.costUsd).toBeCloseTo(5 * 0.015, 2);
    await run.resume(parked.requests[0].id, { extend: { cost_usd: 1 } });
    expect((await run.wait()).costUsd).toBeCloseTo(parked.costUsd + 0.018, 9);
  });
});

describe("a budget over a run tree", () => {
  // A reply can cost $0.30 at most, and costs $0.20.
  const pricing = { inputPerMtok: 0, outputPerMtok: 100 };
  const worker = (respond, settings = { pricing }) =>
    agent({ name: "worker", model: scriptedModel(respond), maxOutputTokens: 3000, ...settings });
  const reply = { text: "ok", usage: { inputTokens: 10, outputTokens: 2000 } };
  const fanOut = (child, count) =>
    workflow({
      name: "fan",
      run: (ctx) => Promise.all(Array.from({ length: count }, (_, at) => ctx.child(child, `${at}`))),
    });
  const spent = async (engine) => (await engine.list({ limit: 100 })).runs.reduce((sum, run) => sum + run.costUsd, 0);

  test("holds for twenty children over a restart, asks once, and resumes after a raise", async () => {
    let calls = 0;
    const parent = fanOut(
      worker((turn) => (++calls === 2 ? hang(turn) : reply)),
      20,
    );
    const place = await world();
    const first = await place.open();
    const { id } = await first.start(parent, null, { budget: { costUsd: 1 } });
    await until(() => calls >= 3);
    await place.kill(first);
    const engine = await place.open({ definitions: [parent] });
    const run = engine.run(id);
    const parked = await run.wait();
    expect(parked).toMatchObject({
      status: "budget_exceeded",
      requests: [{ details: { budget: "cost_usd", limit: 1 } }],
    });
    expect(await spent(engine)).toBeGreaterThan(0.69);
    expect(await spent(engine)).toBeLessThanOrEqual(1 + 1e-9);
    expect(calls).toBeLessThanOrEqual(4);
    await run.resume(parked.requests[0].id, { extend: { cost_usd: 4.5 } });
    expect(await run.result()).toEqual(Array(20).fill("ok"));
    expect(await spent(engine)).toBeLessThanOrEqual(5.5);
  });

  test("is reserved before dispatch, and what a call leaves unused lets the next one go", async () => {
    const [release, seen] = [gate(), { now: 0, most: 0 }];
    const respond = async () => {
      seen.most = Math.max(seen.most, ++seen.now);
      await release.opened;
      seen.now--;
      return { text: "ok", usage: { inputTokens: 10, outputTokens: 10 } };
    };
    const place = await world();
    const parent = fanOut(worker(respond), 10);
    // A second engine takes some of the children.
    await place.open({ definitions: [parent] });
    const run = await (await place.open({ concurrency: 3 })).start(parent, null, { budget: { costUsd: 1 } });
    await until(() => seen.now === 3);
    await place.clock.settle();
    release.open();
    expect(await run.result()).toHaveLength(10);
    expect(seen.most).toBe(3);
  });

  test("refuses a model with no price before calling it", async () => {
    const respond = vi.fn(() => reply);
    const parent = fanOut(worker(respond, {}), 1);
    const run = await (await openEngine()).start(parent, null, { budget: { costUsd: 1 } });
    await expect(run.result()).rejects.toMatchObject({ code: "unpriced_model" });
    expect(respond).not.toHaveBeenCalled();
  });

  test("asks through another child when the one that asked is cancelled", async () => {
    const child = worker(() => reply);
    const parent = workflow({
      name: "fan",
      run: (ctx) => Promise.allSettled([ctx.child(child, "a"), ctx.child(child, "b")]),
    });
    const engine = await (await world()).open();
    const run = await engine.start(parent, null, { budget: { costUsd: 0.1 } });
    const [asked] = (await run.wait()).requests;
    await engine.run(asked.runId).cancel();
    const next = await until(async () => (await run.state()).requests.find(({ runId }) => runId !== asked.runId));
    await run.resume(next.id, { extend: { cost_usd: 1 } });
    expect((await run.result()).map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  });

  test("in wall time counts from the start of the root", async () => {
    const child = worker(() => reply);
    const parent = workflow({ name: "late", run: (ctx) => ctx.sleep("2h").then(() => ctx.child(child, "a")) });
    const run = await (await (await world({ skip: true })).open()).start(parent, null, { budget: { wallTime: "1h" } });
    expect((await run.wait()).requests[0].details).toMatchObject({ budget: "wall_time", observed: 7200 });
  });
});

test("a reply that a server reports as free is charged an estimate, so the budget still ends the loop", async () => {
  const model = scriptedModel(() => ({ calls: [{ tool: "none" }], usage: { inputTokens: 0, outputTokens: 0 } }));
  const looping = agent({ name: "a", model, pricing: PRICING, budget: { costUsd: 0.01, steps: 50 } });
  const run = await (await openEngine()).start(looping, "go");
  expect((await run.wait()).requests).toMatchObject([{ details: { budget: "cost_usd" } }]);
  expect((await payloadsOf(run, "ModelCallCompleted"))[0]).toMatchObject({ estimated: true });
});
