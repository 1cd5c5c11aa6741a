import { generateText, isStepCount, Output, tool as sdkTool, streamText, ToolLoopAgent } from "ai";
import { workflow } from "keelson";
import { scriptedModel } from "keelson/testing";
import { expect, test } from "vitest";
import * as z from "zod";
import { crashTest, kindsOf, openEngine, world } from "../support/engine.ts";
import { anthropicWire } from "./anthropic-wire.ts";
import { hang, PRICING, payloadsOf, refundTool, until } from "./support.ts";

const stopWhen = isStepCount(5);
const results = ({ results }) => JSON.stringify(results.map(({ output }) => output));
const pay = (...amounts) => ({ calls: amounts.map((cents) => ({ tool: "pay", input: { cents } })) });

function payTool(options = {}) {
  const sent = [];
  const execute = async ({ cents }) => {
    sent.push(cents);
    return { paid: cents };
  };
  return { sent, tools: { pay: sdkTool({ inputSchema: z.object({ cents: z.int() }), execute, ...options }) } };
}

const STYLES = {
  generateText: async (settings) => (await generateText(settings)).text,
  streamText: (settings) => streamText(settings).text,
  ToolLoopAgent: async ({ prompt, ...settings }) => (await new ToolLoopAgent(settings).generate({ prompt })).text,
};

test.each(Object.keys(STYLES))("%s with parallel tool calls survives a crash at any point", async (style) => {
  const { tools, sent } = payTool();
  const model = scriptedModel([pay(1, 2), results]);
  const run = (ctx) => STYLES[style]({ model: ctx.model(model), tools: ctx.tools(tools), prompt: "go", stopWhen });
  const report = await crashTest(workflow({ name: "own", run }), {
    reset: () => sent.splice(0),
    check: () => expect(sent.sort()).toEqual([1, 2]),
  });
  expect(report.problems).toEqual([]);
  expect(report.baseline.output).toBe('[{"paid":1},{"paid":2}]');
  expect(report.doubts.length).toBeGreaterThan(0);
});

test("conversations that run side by side replay in the same order", async () => {
  const { tools } = payTool();
  const model = scriptedModel([({ input }) => pay(input.length, 9), results]);
  const talk = (ctx, style) =>
    STYLES[style]({ model: ctx.model(model), tools: ctx.tools(tools), prompt: style, stopWhen });
  const run = (ctx) => Promise.all(["streamText", "generateText", "streamText"].map((style) => talk(ctx, style)));
  expect((await crashTest(workflow({ name: "own", run }))).problems).toEqual([]);
});

test("a tool is a write unless it says otherwise, and gets the call's key", async () => {
  const keyed = sdkTool({ inputSchema: z.object({}), execute: (_input, { call }) => call.idempotencyKey });
  const streaming = sdkTool({
    inputSchema: z.object({}),
    async *execute() {
      yield* ["working", "finished"];
    },
  });
  const set = { plain: streaming, look: { ...streaming, effect: "read" }, put: keyed, refund: refundTool().refund };
  const calls = Object.keys(set).map((name) => ({ tool: name, input: { cents: 1 } }));
  const model = scriptedModel([{ calls }, results]);
  const run = (ctx) =>
    STYLES.generateText({
      model: ctx.model(model),
      tools: ctx.tools(set, { put: { effect: "idempotent" } }),
      prompt: "go",
      stopWhen,
    });
  const handle = await (await openEngine()).start(workflow({ name: "own", run }), null);
  const output = JSON.parse(await handle.result());
  const intents = Object.fromEntries(
    (await payloadsOf(handle, "ToolCallRequested")).map((intent) => [intent.tool, intent]),
  );
  expect(Object.keys(set).map((name) => intents[name].effect)).toEqual(["write", "read", "idempotent", "write"]);
  expect(output).toEqual(["finished", "finished", intents.put.idempotency_key, '{"refunded":1}']);
});

test("needsApproval parks the run, and an edit is checked, run and shown to the model", async () => {
  const { tools, sent } = payTool({ needsApproval: async ({ cents }) => cents > 100 });
  const model = scriptedModel([pay(1, 500, 600), results]);
  const run = (ctx) =>
    STYLES.generateText({ model: ctx.model(model), tools: ctx.tools(tools), prompt: "go", stopWhen });
  const handle = await (await openEngine()).start(workflow({ name: "own", run }), null);
  const [edit, deny] = (await handle.wait()).requests;
  await expect(handle.resume(edit.id, { approved: true, input: { cents: "x" } })).rejects.toThrow("cents");
  await handle.resume(edit.id, { approved: true, input: { cents: 50 } });
  await handle.resume(deny.id, { approved: false });
  expect(await handle.result()).toMatch(/paid.*500.*50.*denied/);
  expect(sent).toEqual([1, 50]);
});

test("replay gives the same response id, time and structured output", async () => {
  const seen = [];
  const run = async (ctx) => {
    const output = Output.object({ schema: z.object({ n: z.int() }) });
    const result = await generateText({ model: ctx.model(scriptedModel(['{"n":1}'])), prompt: "go", output });
    seen.push([result.output, result.response.id, result.response.timestamp, result.usage.totalTokens]);
    await ctx.suspend({ reason: "Go on?" });
  };
  const handle = await (await openEngine()).start(workflow({ name: "own", run }), null);
  await handle.resume((await handle.wait()).requests[0].id, true);
  await handle.result();
  expect(seen).toEqual([[{ n: 1 }, expect.any(String), expect.any(Date), expect.any(Number)], seen[0]]);
});

test("a stream's finish is on disk before the code hears of it", async () => {
  const place = await world();
  let stored;
  const run = (ctx) => {
    const onFinish = () => {
      stored = place.store.entries(ctx.runId, 2, 1);
    };
    return streamText({ model: ctx.model(scriptedModel(["Hi"])), prompt: "go", onFinish }).text;
  };
  await (await (await place.open()).start(workflow({ name: "own", run }), null)).result();
  expect((await stored)[0].text).toContain("ModelCallCompleted");
});

test("the SDK adds no retries of its own", async () => {
  const { model, requests } = await anthropicWire(({ refuse }) => refuse(529, "Overloaded"));
  const run = (ctx) => STYLES.generateText({ model: ctx.model(model, { retry: { backoff: 0 } }), prompt: "go" });
  const handle = await (await openEngine()).start(workflow({ name: "own", run }), null);
  await expect(handle.result()).rejects.toMatchObject({ code: "model_failed" });
  expect(requests).toHaveLength(3);
});

test.each(
  Object.keys(STYLES).flatMap((style) => [
    [style, "first", stopWhen],
    [style, "last", isStepCount(1)],
  ]),
)("a cancel during a tool ends %s in its %s step, and finally still runs", async (style, _step, stopWhen) => {
  const { tools } = payTool({ needsApproval: true });
  const model = scriptedModel([pay(1), "went on"]);
  const run = async (ctx) => {
    try {
      await STYLES[style]({ model: ctx.model(model), tools: ctx.tools(tools), prompt: "go", stopWhen, onError() {} });
      await ctx.step("go on", () => {});
    } finally {
      await generateText({ model: ctx.model(scriptedModel(["Sorry."])), prompt: "Apologise." });
    }
  };
  const handle = await (await openEngine()).start(workflow({ name: "own", run }), null);
  await handle.wait();
  await handle.cancel();
  await expect(handle.result()).rejects.toMatchObject({ code: "run_cancelled" });
  const replies = await payloadsOf(handle, "ModelCallCompleted");
  expect(replies.map(({ response }) => response.content[0].text)).toEqual([undefined, "Sorry."]);
  expect(await payloadsOf(handle, "ToolCallRequested")).toEqual([]);
});

test("calls that their caller aborts are charged, and the run's budget ends the loop", async () => {
  let controller;
  const model = scriptedModel((turn) => {
    setImmediate(() => controller.abort());
    return hang(turn);
  });
  const run = async (ctx) => {
    for (;;) {
      controller = new AbortController();
      const settings = { prompt: "go", maxOutputTokens: 1000, abortSignal: controller.signal };
      await generateText({ model: ctx.model(model, { pricing: PRICING }), ...settings }).catch(() => {});
    }
  };
  const handle = await (await openEngine()).start(workflow({ name: "own", run }), null, { budget: { costUsd: 0.08 } });
  await until(async () => (await kindsOf(handle)).includes("BudgetExceeded"));
  expect((await payloadsOf(handle, "ModelCallFailed")).map(({ estimated }) => estimated)).toEqual(Array(5).fill(true));
  expect((await handle.wait()).costUsd).toBeLessThan(0.08);
});

test("streamText sends signed reasoning back unchanged after a replay", async () => {
  const said = [
    { type: "thinking", thinking: "Pay them.", signature: "c2lnbmVk" },
    { type: "text", text: "Paying." },
    { type: "tool_use", id: "toolu_1", name: "pay", input: { cents: 5 } },
  ];
  const { model, requests } = await anthropicWire(({ turn, reply }) => reply(turn === 0 ? said : [said[1]]));
  const { tools } = payTool({ needsApproval: true });
  const run = (ctx) => STYLES.streamText({ model: ctx.model(model), tools: ctx.tools(tools), prompt: "go", stopWhen });
  const handle = await (await openEngine()).start(workflow({ name: "own", run }), null);
  await handle.resume((await handle.wait()).requests[0].id, { approved: true });
  expect(await handle.result()).toBe("Paying.");
  expect(requests).toHaveLength(2);
  expect(requests[1].messages[1].content).toEqual(said);
});
