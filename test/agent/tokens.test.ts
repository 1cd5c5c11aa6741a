import { streamText } from "ai";
import { agent, workflow } from "keelson";
import { scriptedModel } from "keelson/testing";
import { expect, test } from "vitest";
import { gate, openEngine, world } from "../support/engine.ts";
import { refundTool, until } from "./support.ts";

const USAGE = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };

/** A model whose streams the test feeds. */
function puppet() {
  const streams = [];
  const doStream = async () => ({ stream: new ReadableStream({ start: (controller) => streams.push(controller) }) });
  const on = async (at, ...parts) => {
    const controller = await until(() => streams[at]);
    for (const part of parts) controller.enqueue(part);
    return controller;
  };
  return {
    model: { ...scriptedModel([]), doStream },
    say: (at, delta, type = "text") => on(at, { type: `${type}-delta`, id: type, delta }),
    end: async (at, ...parts) =>
      (await on(at, ...parts, { type: "finish", finishReason: { unified: "stop" }, usage: USAGE })).close(),
  };
}

async function all(parts) {
  const list = [];
  for await (const part of parts) list.push(part);
  return list;
}

/** Connects, takes one part and hangs up. */
async function nextPart(run, cursor) {
  for await (const part of run.tokens({ cursor })) return part;
}

/** What a client would show. */
function shown(parts) {
  const lines = new Map();
  for (const { type, call, delta, tool, output } of parts) {
    if (type === "drop") for (const channel of ["text", "reasoning"]) lines.delete(`${call} ${channel}`);
    else
      lines.set(
        `${call} ${type}`,
        (lines.get(`${call} ${type}`) ?? "") + (delta ?? tool ?? JSON.stringify(output) ?? type),
      );
  }
  return [...lines.values()];
}

test("a reader in another process that reconnects after every part misses nothing and sees nothing twice", async () => {
  const { model, say, end } = puppet();
  const place = await world();
  const { id } = await (await place.open()).start(
    agent({ name: "a", model, stream: true, tools: [refundTool().refund] }),
    "go",
  );
  const run = (await place.open({ recover: false })).run(id);
  const seen = [];
  const take = async () => seen.push(await nextPart(run, seen.at(-1)?.cursor));
  for (const [delta, type] of [["Hm.", "reasoning"], ["Let me "], ["refund \ud83d"], ["\udcb8"]]) {
    await say(0, delta, type);
    await take();
    expect(seen.at(-1).delta).toBe(delta);
  }
  await say(0, " that.");
  await end(0, { type: "tool-call", toolCallId: "c", toolName: "refund", input: '{"cents":5}' });
  await say(1, "Done.");
  await end(1);
  while (seen.at(-1)) await take();
  const expected = ["Hm.", "Let me refund 💸 that.", "finish", "refund", '{"refunded":5}', "Done.", "finish"];
  expect(shown(seen.slice(0, -1))).toEqual(expected);
  expect(shown(await all(run.tokens()))).toEqual(expected);
  expect(await place.store.records("tokens/")).toEqual([]);
});

test("after a worker dies in the middle of an answer, the reader is told to drop it", async () => {
  const { model, say, end } = puppet();
  const support = agent({ name: "a", model, stream: true });
  const place = await world();
  const first = await place.open();
  const { id } = await first.start(support, "go");
  const run = (await place.open({ recover: false })).run(id);
  await say(0, "The answer is");
  const partial = await nextPart(run);
  await place.kill(first);
  await place.open({ definitions: [support] });
  await say(1, "It is 42, and that is final.");
  await end(1);
  const rest = await all(run.tokens({ cursor: partial.cursor }));
  expect(rest[0]).toMatchObject({ type: "drop", call: partial.call });
  expect(shown([partial, ...rest])).toEqual(["It is 42, and that is final.", "finish"]);
  expect(await place.store.records("tokens/")).toEqual([]);
});

test("parallel streamText calls are told apart, and a failed attempt reaches neither's result", async () => {
  const { model, say, end } = puppet();
  const talk = (ctx, prompt) => streamText({ model: ctx.model(model, { retry: { backoff: 0 } }), prompt }).text;
  const both = workflow({ name: "both", run: (ctx) => Promise.all([talk(ctx, "a"), talk(ctx, "b")]) });
  const run = await (await openEngine()).start(both, null);
  const seen = [];
  const reading = (async () => {
    for await (const part of run.tokens()) seen.push(part);
  })();
  await say(0, "one ");
  const broken = await say(1, "wrong");
  await until(() => seen.length === 2);
  broken.close();
  await say(0, "two");
  await say(2, "right");
  await Promise.all([end(0), end(2), reading]);
  expect(await run.result()).toEqual(["one two", "right"]);
  expect(shown(seen.filter(({ type }) => type !== "finish"))).toEqual(["one two", "right"]);
});

test("tokens that come together share one record", async () => {
  const { model, say } = puppet();
  const place = await world();
  const run = await (await place.open()).start(agent({ name: "a", model, stream: true }), "go");
  const controller = await say(0, "");
  for (let token = 0; token < 500; token++) controller.enqueue({ type: "text-delta", id: "text", delta: "x" });
  expect((await nextPart(run)).delta).toHaveLength(500);
  expect(await place.store.records("tokens/")).toHaveLength(1);
});

test("reading stops on a signal, and a cursor from elsewhere is refused", async () => {
  const { opened } = gate();
  const run = await (await openEngine()).start(agent({ name: "a", model: scriptedModel(() => opened) }), "go");
  expect(await all(run.tokens({ signal: AbortSignal.timeout(10) }))).toEqual([]);
  expect(await all(run.tokens({ follow: false }))).toEqual([]);
  for (const cursor of ["abc", "99"])
    await expect(all(run.tokens({ cursor }))).rejects.toMatchObject({ code: "invalid_cursor" });
});
