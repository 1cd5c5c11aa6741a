import { agent, NotApplied, tool, workflow } from "keelson";
import { scriptedModel } from "keelson/testing";
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { crashTest, gate, kindsOf, openEngine, world } from "../support/engine.ts";
import { hang, payloadsOf, refundTool, until } from "./support.ts";

const refunds = (...amounts) => ({ calls: amounts.map((cents) => ({ tool: "refund", input: { cents } })) });
const results = ({ results }) => results.map(({ output }) => output).join(" | ");
const answer = (input) => ({ calls: [{ tool: "keelson_answer", input }] });

test("an agent calls tools until the model answers", async () => {
  const { refund, sent } = refundTool();
  const model = scriptedModel([
    refunds(5),
    (turn) => `${turn.request.prompt[0].content} ${turn.input} ${results(turn)}`,
  ]);
  const engine = await openEngine();
  const run = await engine.start(agent({ name: "a", model, instructions: "Be fair.", tools: [refund] }), {
    z: 1,
    a: 2,
  });
  expect(await run.result()).toBe('Be fair. {"z":1,"a":2} {"refunded":5}');
  expect(sent).toEqual([{ cents: 5 }]);
  expect(await kindsOf(run)).toEqual([
    ...["RunStarted", "ModelCallRequested", "ModelCallCompleted", "ToolCallRequested", "ToolCallCompleted"],
    ...["ModelCallRequested", "ModelCallCompleted", "RunCompleted"],
  ]);
});

test("a list of chat messages opens the conversation", async () => {
  const model = scriptedModel(({ request }) =>
    request.prompt.map(({ role, content }) => `${role}: ${content[0].text}`).join(", "),
  );
  const messages = ["user", "assistant", "user"].map((role, at) => ({ role, content: `${at}` }));
  const run = await (await openEngine()).start(agent({ name: "a", model }), { messages });
  expect(await run.result()).toBe("user: 0, assistant: 1, user: 2");
});

test("the calls of a turn run at once, and the model reads their results in its own order", async () => {
  const second = gate();
  const execute = async ({ cents }) => (cents === 1 ? second.opened.then(() => "first") : (second.open() ?? "second"));
  const model = scriptedModel([refunds(1, 2), results]);
  const run = await (await openEngine()).start(
    agent({ name: "a", model, tools: [refundTool({ execute }).refund] }),
    "go",
  );
  expect(await run.result()).toBe("first | second");
});

test("a crash at any point repeats no write and changes no answer", async () => {
  const { refund, sent } = refundTool({ approval: ({ cents }) => cents > 1 });
  const helper = agent({ name: "helper", model: scriptedModel([({ input }) => `helped with ${input}`]) });
  const model = scriptedModel([refunds(1, 2), { calls: [{ tool: "helper", input: { input: "this" } }] }, results]);
  const report = await crashTest(agent({ name: "a", model, tools: [refund, helper], budget: { steps: 2 } }), {
    input: "go",
    start: { budget: { steps: 3 } },
    reset: () => sent.splice(0),
    answer: ({ kind }) => (kind === "budget" ? { extend: { steps: 1 } } : { approved: true }),
    check: () => expect(sent).toEqual([{ cents: 1 }, { cents: 2 }]),
  });
  expect(report.problems).toEqual([]);
  expect(report.baseline.output).toBe('{"refunded":1} | {"refunded":2} | helped with this');
  expect(report.points.length).toBeGreaterThan(20);
});

describe("approvals", () => {
  test("parallel requests keep their ids over a restart, and the turn waits for all of them", async () => {
    const { refund, sent } = refundTool({ approval: true });
    const support = agent({ name: "a", model: scriptedModel([refunds(1, 2, 3), results]), tools: [refund] });
    const place = await world();
    const first = await place.open();
    const run = await first.start(support, "go");
    const [one, two, three] = (await run.wait()).requests;
    expect([one, two, three].map(({ details }) => details.input.cents)).toEqual([1, 2, 3]);
    await run.resume(three.id, { approved: true });
    await run.resume(one.id, { approved: false, reason: "Too old." });
    await run.wait();
    await place.kill(first);
    const again = (await place.open({ definitions: [support] })).run(run.id);
    expect((await again.wait()).requests.map(({ id }) => id)).toEqual([two.id]);
    expect(await payloadsOf(again, "ModelCallRequested")).toHaveLength(1);
    await again.resume(two.id, { approved: true });
    expect(await again.result()).toMatch(/denied.*Too old\. \| {"refunded":2} \| {"refunded":3}$/);
    expect(sent).toEqual([{ cents: 3 }, { cents: 2 }]);
  });

  test("edited arguments are what runs, and the log and the model see both", async () => {
    const { refund, sent } = refundTool({ approval: true });
    const model = scriptedModel([refunds(500), results]);
    const run = await (await openEngine()).start(agent({ name: "a", model, tools: [refund] }), "go");
    const [{ id }] = (await run.wait()).requests;
    await expect(run.resume(id, { approved: true, input: { cents: "50" } })).rejects.toThrow("cents");
    await expect(run.resume("approval-99", { approved: true })).rejects.toMatchObject({ code: "unknown_request" });
    await run.resume(id, { approved: true, input: { cents: 50 } });
    expect(await run.result()).toContain('from {"cents":500} to {"cents":50}');
    expect(sent).toEqual([{ cents: 50 }]);
    expect((await payloadsOf(run, "Suspended"))[0].approval.input).toEqual({ cents: 500 });
    expect((await payloadsOf(run, "ToolCallRequested"))[0].input).toEqual({ cents: 50 });
  });

  test.each([
    ["may have happened needs a person", new Error("Bad gateway"), "suspended", 1],
    ["certainly did not happen needs nobody", new NotApplied("Declined", { retry: false }), "completed", 2],
  ])("repeating a write that %s", async (_name, error, status, times) => {
    const execute = vi.fn(() => Promise.reject(error));
    const { refund } = refundTool({ execute });
    const model = scriptedModel([refunds(5), refunds(5), results]);
    const run = await (await openEngine()).start(agent({ name: "a", model, tools: [refund] }), "go");
    expect([(await run.wait()).status, execute.mock.calls.length]).toEqual([status, times]);
  });

  test.each([
    ["mutating", ["refund"]],
    ["all", ["look", "refund"]],
  ])("supervising %s calls gates the tools of a child agent too", async (supervise, gated) => {
    const look = tool({ name: "look", effect: "read", execute: () => 1 });
    const model = scriptedModel([{ calls: [{ tool: "look" }, ...refunds(1).calls] }, "done"]);
    const inner = agent({ name: "inner", model, tools: [look, refundTool().refund] });
    const outer = agent({ name: "outer", model: scriptedModel([{ calls: [{ tool: "inner" }] }]), tools: [inner] });
    const { requests } = await (await (await openEngine()).start(outer, "go", { supervise })).wait();
    expect(requests.map(({ details }) => details.tool)).toEqual(gated);
  });
});

describe("structured output", () => {
  test("only a lone answer that fits ends the loop", async () => {
    const { refund, sent } = refundTool();
    const last = vi.fn(() => answer({ cents: 5 }));
    const model = scriptedModel([
      "I think it is 5.",
      answer({ cents: "five" }),
      { calls: [...answer({ cents: 5 }).calls, ...refunds(5).calls] },
      last,
    ]);
    const outputSchema = z.object({ cents: z.int().transform(BigInt) });
    const run = await (await openEngine()).start(agent({ name: "a", model, tools: [refund], outputSchema }), "go");
    expect(await run.result()).toEqual({ cents: 5n });
    const [[told]] = last.mock.calls;
    expect(told.request.toolChoice).toEqual({ type: "required" });
    expect(told.input).toContain("keelson_answer");
    expect(results(told)).toMatch(/does not fit: cents.* \| .*alone.* \| {"refunded":5}/);
    expect(sent).toHaveLength(1);
  });

  test("a schema that is no object is offered inside one", async () => {
    const model = scriptedModel(({ request }) => answer({ input: [request.tools[0].inputSchema.type] }));
    const run = await (await openEngine()).start(agent({ name: "a", model, outputSchema: z.array(z.string()) }), "go");
    expect(await run.result()).toEqual(["object"]);
  });

  test("a model that never answers fails the run instead of spending for ever", async () => {
    const stubborn = agent({ name: "a", model: scriptedModel(() => "no"), outputSchema: { type: "object" } });
    await expect((await (await openEngine()).start(stubborn, "go")).result()).rejects.toMatchObject({
      code: "invalid_output",
    });
  });
});

test("a workflow is a tool: it runs as a child, and its failure or bad input goes back to the model", async () => {
  const halve = workflow({
    name: "halve it",
    inputSchema: z.number(),
    run: (_ctx, number) => (number % 2 === 0 ? number / 2 : Promise.reject(new Error("It is odd."))),
  });
  const model = scriptedModel([
    { calls: [8, 7, "x"].map((input) => ({ tool: "halve_it", input: { input } })) },
    results,
  ]);
  const engine = await openEngine();
  const run = await engine.start(agent({ name: "a", model, tools: [halve] }), "go");
  expect(await run.result()).toMatch(/^4 \| It is odd\. \| The input of halve it does not fit/);
  expect((await engine.list({ parentId: run.id })).runs).toHaveLength(2);
});

test("a long error is cut for the model, and a repeated one is only named", async () => {
  const look = tool({
    name: "look",
    effect: "read",
    retry: { attempts: 1 },
    execute: () => Promise.reject(new Error("x".repeat(600))),
  });
  const model = scriptedModel([{ calls: [{ tool: "look" }] }, { calls: [{ tool: "look" }] }, results]);
  const run = await (await openEngine()).start(agent({ name: "a", model, tools: [look] }), "go");
  expect(await run.result()).toMatch(/^x{320} \[… 152 characters cut …\] x{128} \| "look" has now failed 2 times/);
});

test("a cancel from another process aborts a model call, which is charged an estimate", async () => {
  const respond = vi.fn(hang);
  const model = scriptedModel(respond);
  const place = await world();
  const run = await (await place.open()).start(agent({ name: "a", model }), "go");
  const [{ request }] = await until(() => respond.mock.calls[0]);
  await (await place.open({ recover: false })).run(run.id).cancel();
  expect((await run.wait()).status).toBe("cancelled");
  expect(request.abortSignal.aborted).toBe(true);
  expect(await payloadsOf(run, "ModelCallFailed")).toMatchObject([{ estimated: true, usage: { output_tokens: 4096 } }]);
});

test.each([
  [{ model: "openai/gpt-5" }, "hosted gateway"],
  [{ model: { specificationVersion: "v2", doGenerate() {} } }, "version v2"],
  [{ instruction: "Hi" }, 'no setting "instruction"'],
  [{ tools: { refund: refundTool().refund } }, "not a list"],
  [{ tools: [{ execute() {} }] }, "no tool at tools[0]"],
  [{ tools: [refundTool().refund, refundTool().refund] }, 'two tools named "refund"'],
  [{ tools: [refundTool({ name: "keelson_answer" }).refund] }, "reserved"],
  [{ budget: { steps: -1 } }, "steps"],
  [{ budget: { costUsd: 1 } }, "no price"],
  [{ outputSchema: { type: "thing" } }, "not a usable JSON Schema"],
])("a faulty definition is refused at once: %j", (fault, words) => {
  expect(() => agent({ name: "a", model: scriptedModel([]), ...fault })).toThrow(words);
});

test.each([[undefined], [""]])("an agent whose input is %j is told to begin", async (input) => {
  const idle = agent({ name: "a", model: scriptedModel(({ input }) => input) });
  expect(await (await (await openEngine()).start(idle, input)).result()).toBe("Begin.");
});

test.each([
  [{ retry: { maxAttempts: 1 } }, "maxAttempts"],
  [{ maxOutputTokens: "100" }, "maxOutputTokens"],
])("the setting %j is refused", (mistake, words) => {
  expect(() => agent({ name: "a", model: scriptedModel([]), ...mistake })).toThrow(words);
});
