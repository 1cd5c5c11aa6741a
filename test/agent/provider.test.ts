import { inspect } from "node:util";
import { createAnthropic } from "@ai-sdk/anthropic";
import { agent, tool } from "keelson";
import { describe, expect, test, vi } from "vitest";
import { eventsOf, openEngine, world } from "../support/engine.ts";
import { anthropicWire } from "./anthropic-wire.ts";
import { PRICING, payloadsOf, refundTool, until } from "./support.ts";

const text = (words) => [{ type: "text", text: words }];
const use = (id, name, input = {}) => ({ type: "tool_use", id, name, input });

test.each([true, false])("the request after a restart is that of an undisturbed run (stream: %s)", async (stream) => {
  const said = [
    { type: "thinking", thinking: "They are owed 5.", signature: "c2lnbmVk" },
    { type: "redacted_thinking", data: "b3BhcXVl" },
    { type: "text", text: "Refunding.", novel_field: 1 },
    use("toolu_1", "refund", { reason: "late", cents: 5 }),
  ];
  const { model, requests } = await anthropicWire(({ turn, reply }) => reply(turn === 0 ? said : text("Done.")));
  const define = (approval) => agent({ name: "a", model, stream, tools: [refundTool({ approval }).refund] });
  const place = await world();
  const first = await place.open();
  await (await first.start(define(false), "go")).result();
  const run = await first.start(define(true), "go");
  const { requests: asked } = await run.wait();
  await place.kill(first);
  const again = (await place.open({ definitions: [define(true)] })).run(run.id);
  await again.resume(asked[0].id, { approved: true });
  expect(await again.result()).toBe("Done.");
  expect(requests).toHaveLength(4);
  expect(JSON.stringify(requests[3])).toBe(JSON.stringify(requests[1]));
  expect(requests[3].messages[1].content).toEqual(said.map(({ novel_field, ...block }) => block));
  expect(JSON.stringify(requests[3])).toContain('{"reason":"late","cents":5}');
});

test("every call of a turn gets one result, however it ends, in a fork of a cancelled run too", async () => {
  const once = { effect: "read", retry: { attempts: 1 } };
  const tools = [
    tool({ name: "fine", ...once, execute: () => "ok" }),
    tool({ name: "throws", ...once, execute: () => Promise.reject(new Error("broken")) }),
    tool({ name: "slow", ...once, timeout: 20, execute: () => new Promise(() => {}) }),
    refundTool({ approval: true }).refund,
  ];
  const calls = [
    ...["fine", "throws", "slow", "nonesuch"].map((name) => use(name, name)),
    use("denied", "refund", { cents: 1 }),
    use("bad", "refund", { cents: "one" }),
  ];
  const { model, requests } = await anthropicWire(({ turn, reply }) => reply(turn === 0 ? calls : text("Done.")));
  const engine = await openEngine();
  const run = await engine.start(agent({ name: "a", model, tools }), "go");
  await run.wait();
  await run.cancel();
  await expect(run.result()).rejects.toMatchObject({ code: "run_cancelled" });
  expect(requests).toHaveLength(1);
  const fork = engine.run((await run.fork({ position: 3, acknowledgeWrites: "all" })).runId);
  await fork.resume((await fork.wait()).requests[0].id, { approved: false });
  expect(await fork.result()).toBe("Done.");
  const results = requests[1].messages[2].content.map(({ content, is_error }) => `${is_error ? "!" : ""}${content}`);
  const expected = [
    /^ok$/,
    /^!broken/,
    /^!.*(timed out|its deadline)/,
    /^!There is no tool/,
    /^!.*denied/,
    /^!.*does not fit/,
  ];
  expect(results).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

describe("retries", () => {
  test("one layer owns them, and a Retry-After outlasts a restart", async () => {
    const { model, requests } = await anthropicWire(({ count, refuse }) =>
      count === 2 ? refuse(429, "Slow down", { "retry-after": "120" }) : refuse(500, "Oops"),
    );
    const support = agent({ name: "a", model });
    const place = await world();
    const first = await place.open();
    const run = await first.start(support, "go");
    await run.wait({ until: "parked" });
    await place.clock.advance("1s");
    await until(async () => (await payloadsOf(run, "AttemptFailed")).length === 2);
    await run.wait({ until: "parked" });
    await place.kill(first);
    const again = (await place.open({ definitions: [support] })).run(run.id);
    await place.clock.advance("104s");
    expect(await payloadsOf(again, "AttemptStarted")).toHaveLength(1);
    await place.clock.advance("1s");
    await expect(again.result()).rejects.toMatchObject({ code: "model_failed", details: { statusCode: 500 } });
    expect(requests).toHaveLength(3);
    expect((await again.state()).tokens).toBe(0);
  });

  test("a 400 is tried once, and a fork tries again from there", async () => {
    const { model, requests } = await anthropicWire(({ count, reply, refuse }) =>
      count === 1 ? refuse(400, "Prompt is too long") : reply(text("Done.")),
    );
    const engine = await openEngine();
    const run = await engine.start(agent({ name: "a", model }), "a private prompt");
    await expect(run.result()).rejects.toThrow("status 400: Prompt is too long");
    expect(requests).toHaveLength(1);
    expect(JSON.stringify(await payloadsOf(run, "ModelCallFailed"))).not.toContain("private");
    expect(await engine.run((await run.fork()).runId).result()).toBe("Done.");
  });

  test("an overload in the middle of a stream is tried again", async () => {
    const { model } = await anthropicWire(({ count, reply, response }) => {
      if (count > 1) return reply(text("Done."));
      const start = {
        type: "message_start",
        message: { id: "m", model: "m", role: "assistant", usage: { input_tokens: 1 } },
      };
      const failure = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } };
      response.end([start, failure].map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
    });
    const run = await (await openEngine()).start(
      agent({ name: "a", model, stream: true, retry: { backoff: 0 } }),
      "go",
    );
    expect(await run.result()).toBe("Done.");
    expect(await payloadsOf(run, "AttemptFailed")).toMatchObject([{ estimated: true }]);
  });

  test("a lost connection and a timeout are tried again, each at an estimated charge", async () => {
    const { model, requests } = await anthropicWire(({ count, reply, response }) => {
      if (count === 1) response.destroy();
      if (count === 3) reply(text("Done."));
    });
    const place = await world();
    const run = await (await place.open()).start(
      agent({ name: "a", model, timeout: "1m", retry: { backoff: 0 } }),
      "go",
    );
    await until(() => requests.length === 2);
    await place.clock.advance("1m");
    expect(await run.result()).toBe("Done.");
    expect((await payloadsOf(run, "AttemptFailed")).map(({ estimated }) => estimated)).toEqual([true, true]);
  });
});

test("a missing or refused key blocks the run at no charge, until the key is right", async () => {
  const { baseURL } = await anthropicWire(({ count, reply, refuse }) =>
    count === 1 ? refuse(401, "invalid x-api-key") : reply(text("Done.")),
  );
  vi.stubEnv("ANTHROPIC_API_KEY", undefined);
  const model = createAnthropic({ baseURL })("claude-sonnet-4-5");
  const run = await (await openEngine()).start(agent({ name: "a", model }), "go", { budget: { steps: 1 } });
  expect(await run.wait()).toMatchObject({ status: "blocked", blocked: { code: "missing_api_key" }, tokens: 0 });
  vi.stubEnv("ANTHROPIC_API_KEY", "test");
  await run.continue();
  expect(await run.wait()).toMatchObject({ status: "blocked", blocked: { code: "api_key_refused" }, tokens: 0 });
  await run.continue();
  expect(await run.result()).toBe("Done.");
  vi.unstubAllEnvs();
});

test("cached tokens are counted, and priced at their own rate", async () => {
  const { model } = await anthropicWire(({ reply }) => reply(text("Done.")));
  const pricing = { ...PRICING, cacheReadPerMtok: 0.3 };
  const { tokens, costUsd } = await (
    await (await openEngine()).start(agent({ name: "a", model, pricing }), "go")
  ).wait();
  expect(tokens).toBe(1015);
  expect(costUsd).toBeCloseTo((10 * 3 + 1000 * 0.3 + 5 * 15) / 1e6, 12);
});

test.each([
  ...["minimal", "low", "medium", "high", "xhigh", "max"].map((reasoning) => ({ reasoning })),
  { providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens: 30_000 } } } },
  { providerOptions: { anthropic: { thinking: { type: "enabled" } } } },
])("a hard budget reserves the thinking that the client allows on top of the reply: %j", async (settings) => {
  const { model, requests } = await anthropicWire(({ reply }) => reply([{ type: "text", text: "Hi" }]));
  const [engine, thinker] = [await openEngine(), agent({ name: "thinker", model, ...settings })];
  await (await engine.start(thinker, "go")).result();
  const limited = await engine.start(thinker, "go", { budget: { tokens: requests[0].max_tokens } });
  expect([(await limited.wait()).status, requests.length]).toEqual(["budget_exceeded", 1]);
});

test("a key that a server or fetch quotes back stays out of the log", async () => {
  const key = "sk-made-up-0123456789abcdefghij";
  const { baseURL } = await anthropicWire(({ refuse }) => refuse(401, `Received API Key = ${key}`));
  const engine = await openEngine();
  for (const settings of [
    { baseURL, apiKey: key },
    { baseURL, apiKey: `${key}\nrest` },
    { baseURL: baseURL.replace("//", "//ann:made-up@"), apiKey: "k" },
  ]) {
    const run = await engine.start(agent({ name: "a", model: createAnthropic(settings)("m") }), "go");
    const { reason } = await run.wait();
    expect(reason).toContain("***");
    expect(inspect([reason, await eventsOf(run)], { depth: null })).not.toContain("made-up");
  }
});
