import { agent, tool, workflow } from "keelson";
import { scriptedModel } from "keelson/testing";
import { expect, test } from "vitest";
import * as z from "zod";
import { kindsOf, world } from "../support/engine.ts";
import { payloadsOf, refundTool } from "./support.ts";

const model = scriptedModel([
  { calls: [{ tool: "look" }, { tool: "audit" }] },
  { calls: [{ tool: "refund", input: { cents: 5 } }] },
  { calls: [{ tool: "look" }] },
  ({ request, results }) =>
    [request.prompt[0].content, ...request.tools.map(({ name }) => name), results.at(-1).output].join(", "),
]);
const look = tool({ name: "look", effect: "read", execute: () => "seen" });
const audit = workflow({ name: "audit", run: () => "fine" });

async function parkedAtApproval() {
  const { refund, sent } = refundTool({ approval: true });
  const place = await world();
  const first = await place.open();
  const { id } = await first.start(
    agent({ name: "a", model, instructions: "Old", tools: [look, refund, audit] }),
    "go",
  );
  const [{ id: request }] = (await first.run(id).wait()).requests;
  await place.kill(first);
  const edit = (changes) => agent({ name: "a", model, instructions: "New", tools: [look, refund, audit], ...changes });
  const reopen = async (definition) => (await place.open({ definitions: [definition] })).run(id);
  return { place, id, request, refund, sent, edit, reopen };
}

test("after a deploy a run carries on under its recorded prompt and tool schemas", async () => {
  const { request, refund, sent, edit, reopen } = await parkedAtApproval();
  const stricter = tool({ ...look, effect: "write", inputSchema: z.object({}), execute: () => "seen anew" });
  const run = await reopen(
    edit({ tools: [stricter, refund, audit, tool({ ...look, name: "added" })], temperature: 0 }),
  );
  expect(await run.preview()).toMatchObject({
    outcome: "compatible",
    summary: expect.stringContaining("recorded definition"),
  });
  await run.resume(request, { approved: true });
  expect(await run.result()).toBe("Old, audit, look, refund, seen anew");
  expect(sent).toHaveLength(1);
  expect(await kindsOf(run)).not.toContain("DefinitionAdopted");
  expect((await payloadsOf(run, "ToolCallRequested")).map(({ effect }) => effect)).toEqual(["read", "write", "write"]);
});

test("tools that a deploy removed keep their results, and a new call of one is an error for the model", async () => {
  const { request, refund, edit, reopen } = await parkedAtApproval();
  const run = await reopen(edit({ tools: [refund] }));
  await run.resume(request, { approved: true });
  expect(await run.result()).toBe("Old, audit, look, refund, The tool look is no longer available.");
});

test("an edit is previewed, outlasts a restart, and is adopted from the next turn", async () => {
  const { place, id, request, refund, sent, edit, reopen } = await parkedAtApproval();
  const definition = edit({ tools: [look, refund] });
  const editor = await place.open();
  const { length } = await editor.run(id).state();
  expect(await editor.run(id).preview({ definition })).toMatchObject({
    outcome: "compatible",
    summary: expect.stringContaining("adopts the new definition from its next turn"),
    repeats: [],
    details: { to: definition.hash, changes: ["instructions changed", "tool audit removed"] },
  });
  expect((await editor.run(id).state()).length).toBe(length);
  await editor.run(id).continue({ definition });
  await editor.run(id).wait();
  await place.kill(editor);
  const run = await reopen(edit({ instructions: "Newer still" }));
  await run.resume(request, { approved: true });
  expect(await run.result()).toBe("New, look, refund, seen");
  expect(await payloadsOf(run, "DefinitionAdopted")).toEqual([{ agent_def_hash: definition.hash }]);
  expect(sent).toHaveLength(1);
  expect((await run.preview()).outcome).toBe("compatible");
});

test("an edited budget counts once the open budget request is answered", async () => {
  const define = (steps) =>
    agent({
      name: "a",
      model: scriptedModel([{ calls: [{ tool: "look" }] }, "done"]),
      tools: [look],
      budget: { steps },
    });
  const run = await (await (await world()).open()).start(define(1), "go");
  const [{ id }] = (await run.wait()).requests;
  await run.continue({ definition: define(5), answer: { request: id, value: {} } });
  expect(await run.result()).toBe("done");
});

test("a refused answer is worded the same after the output schema has changed", async () => {
  const { refund } = refundTool({ approval: true });
  const answer = (cents) => ({ calls: [{ tool: "keelson_answer", input: { cents } }] });
  const script = scriptedModel([answer("five"), { calls: [{ tool: "refund", input: { cents: 5 } }] }, answer(5)]);
  const define = (shape) => agent({ name: "a", model: script, tools: [refund], outputSchema: z.object(shape) });
  const place = await world();
  const first = await place.open();
  const started = await first.start(define({ cents: z.int() }), "go");
  const [{ id }] = (await started.wait()).requests;
  await place.kill(first);
  const run = (await place.open({ definitions: [define({ total: z.string() })] })).run(started.id);
  await run.resume(id, { approved: true });
  expect(await run.wait()).toMatchObject({ status: "completed", output: { cents: 5 } });
});

test.each([
  ["kept", "cents", "cents"],
  ["added", undefined, "cents"],
  ["removed", "cents", undefined],
])("finished calls replay with a cross-run key that a deploy has %s", async (_name, before, after) => {
  const puts = { calls: [{ cents: 5 }, {}].map((input) => ({ tool: "put", input })) };
  const script = scriptedModel([puts, { calls: [{ tool: "refund", input: { cents: 5 } }] }, "done"]);
  const define = (idempotencyKey) => {
    const put = tool({ name: "put", effect: "idempotent", idempotencyKey, execute: () => "ok" });
    return agent({ name: "a", model: script, tools: [put, refundTool({ approval: true }).refund] });
  };
  const engine = await (await world()).open();
  const run = await engine.start(define(before), "go");
  await run.wait();
  expect((await run.preview({ definition: define(after) })).outcome).toBe("compatible");
});
