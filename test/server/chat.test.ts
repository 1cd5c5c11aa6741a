import { AbstractChat, DefaultChatTransport, streamText } from "ai";
import { agent, tool, workflow } from "keelson";
import { scriptedModel } from "keelson/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { openEngine, world } from "../support/engine.ts";
import { all, framesOf, mounted, ROOT, refusal, served, take, until } from "./support.ts";

/** What `useChat` wraps, with an array in place of React's state. */
function chatOn(options) {
  const state = {
    status: "ready",
    messages: [],
    pushMessage: (message) => state.messages.push(structuredClone(message)),
    popMessage: () => state.messages.pop(),
    replaceMessage: (index, message) => state.messages.splice(index, 1, structuredClone(message)),
    snapshot: (value) => structuredClone(value),
  };
  const transport = new DefaultChatTransport({ api: `${ROOT}/v1/chat`, body: { definition: "support" }, ...options });
  return new AbstractChat({ id: "chat-1", state, transport });
}

const through = (handler) => (url, init) => handler(new Request(url, init));
const textsOf = (chat) => chat.lastMessage.parts.flatMap(({ type, text }) => (type === "text" ? text : []));

function support(toolOptions = {}) {
  const execute = vi.fn(({ cents }) => ({ refunded: cents }));
  const refund = tool({ name: "refund", inputSchema: z.object({ cents: z.int() }), execute, ...toolOptions });
  const model = scriptedModel([
    {
      text: "Let me refund that.",
      calls: [
        { tool: "refund", input: { cents: 5 } },
        { tool: "refund", input: {} },
      ],
    },
    "It is done.",
  ]);
  return { execute, definition: agent({ name: "support", model, tools: [refund], stream: true }) };
}

/** A model whose streams the test feeds. */
function fedModel() {
  const streams = [];
  const doStream = async () => ({ stream: new ReadableStream({ start: (controller) => streams.push(controller) }) });
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  return {
    model: { ...scriptedModel([]), doStream },
    streams,
    say: async (at, delta) => (await until(() => streams[at])).enqueue({ type: "text-delta", id: "t", delta }),
    finish(at) {
      streams[at].enqueue({ type: "finish", finishReason: { unified: "stop" }, usage });
      streams[at].close();
    },
  };
}

test("useChat reads a tool turn over a socket", async () => {
  const { url } = await served(await openEngine({ definitions: [support().definition] }));
  const chat = chatOn({ api: `${url}/v1/chat` });
  await chat.sendMessage({ text: "Refund me" });
  expect([chat.status, chat.error]).toEqual(["ready", undefined]);
  expect(chat.lastMessage.metadata).toEqual({ runId: chat.lastMessage.id, status: "completed", output: "It is done." });
  expect(chat.lastMessage.parts.filter(({ state }) => state !== "output-error")).toMatchObject([
    { type: "step-start" },
    { type: "text", text: "Let me refund that.", state: "done" },
    { type: "tool-refund", state: "output-available", input: { cents: 5 }, output: { refunded: 5 } },
    { type: "step-start" },
    { type: "text", text: "It is done.", state: "done" },
  ]);
});

test("the model sees the conversation, and a regeneration is a new run", async () => {
  const model = scriptedModel(({ request }) => request.prompt.map(({ content }) => content[0].text).join("|"));
  const { handler, client } = mounted(await openEngine({ definitions: [agent({ name: "support", model })] }));
  const chat = chatOn({ fetch: through(handler) });
  await chat.resumeStream();
  await chat.sendMessage({ text: "a" });
  await chat.sendMessage({ text: "b" });
  await chat.regenerate();
  expect([chat.messages.length, textsOf(chat)]).toEqual([4, ["a|a|b"]]);
  expect((await client.list({ labels: { chat: "chat-1" } })).runs).toHaveLength(3);
});

test("cut at any chunk of a tool turn, useChat resumes to the same message and the tool runs once", async () => {
  const { definition, execute } = support();
  const { handler } = mounted(await openEngine({ definitions: [definition] }));
  const message = { id: "m", role: "user", parts: [{ type: "text", text: "Refund me" }] };
  let [whole, chunkCount] = [undefined, Infinity];
  for (let kept = 0; kept < chunkCount; kept++) {
    const fetch = vi.fn(through(handler)).mockImplementationOnce(async (url, init) => {
      const chunks = (await (await through(handler)(url, init)).text()).split(/(?<=\n\n)/);
      chunkCount = chunks.length;
      return new Response(chunks.slice(0, kept).join(""));
    });
    const chat = chatOn({ fetch });
    await chat.sendMessage(message);
    await chat.resumeStream();
    whole ??= chat.messages;
    expect(chat.messages).toEqual(whole);
    expect(textsOf(chat)).toEqual(["Let me refund that.", "It is done."]);
  }
  expect(chunkCount).toBeGreaterThan(12);
  expect(execute).toHaveBeenCalledOnce();
});

test("cut at any token part, what was seen and what follows Last-Event-ID make the whole stream", async () => {
  const { get, client } = mounted(await openEngine({ definitions: [support().definition] }));
  const { id } = await client.wait((await client.start("support", "Refund me")).id);
  const path = `/v1/runs/${id}/tokens`;
  const whole = await all(framesOf(get(path)));
  for (let count = 1; count < whole.length; count++) {
    const seen = await take(framesOf(get(path)), count);
    expect([...seen, ...(await all(framesOf(get(path, { "last-event-id": seen.at(-1).id }))))]).toEqual(whole);
  }
  expect(await all(client.tokens(id))).toEqual(whole.slice(0, -1).map(({ data }) => JSON.parse(data)));
  expect(whole.length).toBeGreaterThan(6);
  expect(await refusal(get(path, { "last-event-id": "x" }))).toEqual([400, "invalid_cursor"]);
});

test("when the worker is killed in the middle of an answer, useChat drops the partial text", async () => {
  const { model, say, finish } = fedModel();
  const definitions = [agent({ name: "support", model, stream: true })];
  const { open, kill } = await world();
  const worker = await open({ definitions });
  const chat = chatOn({ fetch: through(mounted(await open({ definitions, recover: false })).handler) });
  const sending = chat.sendMessage({ text: "Well?" });
  await say(0, "The answer is");
  await until(() => textsOf(chat)[0] === "The answer is");
  await kill(worker);
  await open({ definitions });
  await say(1, "It is 42.");
  finish(1);
  await sending;
  expect(chat.lastMessage.parts).toMatchObject([{ type: "step-start" }, { type: "text", text: "It is 42." }]);
});

test("a failed attempt takes back only its own text when two calls speak at once", async () => {
  const { model, say, finish, streams } = fedModel();
  const talk = (ctx, prompt) => streamText({ model: ctx.model(model, { retry: { backoff: 0 } }), prompt }).text;
  const both = workflow({ name: "support", run: (ctx) => Promise.all([talk(ctx, "a"), talk(ctx, "b")]) });
  const chat = chatOn({ fetch: through(mounted(await openEngine({ definitions: [both] })).handler) });
  const sending = chat.sendMessage({ text: "Go" });
  await Promise.all([say(0, "one "), say(1, "wrong")]);
  await until(() => chat.messages.length === 2 && textsOf(chat).length === 2);
  streams[1].close();
  await say(2, "right");
  await until(() => textsOf(chat).includes("right"));
  await say(0, "two");
  finish(0);
  finish(2);
  await sending;
  expect([chat.error, textsOf(chat)]).toEqual([undefined, ["one two", "right"]]);
});

test("an approval shows in the message, which goes on once it is answered", async () => {
  const { definition, execute } = support({ approval: true });
  const { handler, client } = mounted(await openEngine({ definitions: [definition] }));
  const chat = chatOn({ fetch: through(handler) });
  const sending = chat.sendMessage({ text: "Refund me" });
  const requests = () => chat.lastMessage?.parts.find(({ type }) => type === "data-requests")?.data;
  const [request] = await until(requests);
  expect([request.kind, execute.mock.calls]).toEqual(["approval", []]);
  await client.resume(chat.lastMessage.id, request.id, { approved: true });
  await sending;
  expect([requests(), textsOf(chat).at(-1)]).toEqual([[], "It is done."]);
});

test("a failed run is the chat's error, and a browser cannot speak as the system", async () => {
  const failing = workflow({ name: "support", run: () => Promise.reject(new Error("No such order.")) });
  const { handler, post } = mounted(await openEngine({ definitions: [failing] }));
  const chat = chatOn({ fetch: through(handler) });
  await chat.sendMessage({ text: "Hello" });
  expect([chat.status, chat.error.message]).toEqual(["error", expect.stringContaining("No such order.")]);
  const messages = ["system", "user"].map((role) => ({ id: role, role, parts: [{ type: "text", text: "Hi" }] }));
  expect(await refusal(post("/v1/chat", { definition: "support", id: "c", messages }))).toEqual([400, "bad_request"]);
});
