import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { agent, tool, workflow } from "keelson";
import { scriptedModel } from "keelson/testing";
import { expect, onTestFinished, test } from "vitest";
import { seededRandom } from "../../src/testing/random.ts";
import { eventsOf, world } from "../support/engine.ts";

function tracing() {
  const exporter = new InMemorySpanExporter();
  const provider = new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] });
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  onTestFinished(() => [trace, context].forEach((api) => void api.disable()));
  return {
    set: (isOn) => (isOn ? trace.setGlobalTracerProvider(provider) : trace.disable()),
    spans: () => exporter.getFinishedSpans(),
  };
}

const child = workflow({ name: "child", run: (ctx) => ctx.runId });
const job = workflow({
  name: "job",
  run: async (ctx) => {
    const before = [ctx.uuid(), await ctx.step("first", () => trace.getTracer("app").startSpan("query").end())];
    const childId = await ctx.child(child, null);
    await ctx.suspend({ reason: "Go on?" });
    return [before, childId, await ctx.step("second", () => 2), ctx.uuid()];
  },
});

async function runAcrossRestart(tracer, [isOnBefore, isOnAfter]) {
  const { open, kill } = await world();
  const random = seededRandom(1);
  tracer.set(isOnBefore);
  const first = await open({ random });
  const started = await first.start(job, null, { id: "job" });
  if (isOnBefore) await Promise.all([started.state(), first.list(), eventsOf(started)]);
  const { requests } = await started.wait();
  await kill(first);
  if (isOnAfter !== isOnBefore) tracer.set(isOnAfter);
  const run = (await open({ random, definitions: [job] })).run("job");
  await run.resume(requests[0].id, true);
  await run.result();
  tracer.set(false);
  return eventsOf(run);
}

test("a log is the same whether it is recorded or replayed under tracing and polling", async () => {
  const tracer = tracing();
  const unobserved = await runAcrossRestart(tracer, [false, false]);
  expect(tracer.spans()).toEqual([]);
  expect(await runAcrossRestart(tracer, [true, false])).toEqual(unobserved);
  expect(await runAcrossRestart(tracer, [false, true])).toEqual(unobserved);
});

test("a run and its children are one trace across a restart, with one span for each call", async () => {
  const tracer = tracing();
  await runAcrossRestart(tracer, [true, true]);
  const named = (prefix) => tracer.spans().filter(({ name }) => name.startsWith(prefix));
  expect(named("execute_tool").map(({ name }) => name)).toEqual(["execute_tool first", "execute_tool second"]);
  expect(named("query")[0].parentSpanContext.spanId).toBe(named("execute_tool")[0].spanContext().spanId);
  expect(named("invoke_workflow child")).toHaveLength(1);
  expect(new Set(tracer.spans().map((span) => span.spanContext().traceId)).size).toBe(1);
});

test("an agent's spans follow the GenAI conventions and hold none of its content", async () => {
  const tracer = tracing();
  tracer.set(true);
  const execute = async (_, call) => Promise.reject(new Error(`401 for ${await call.secret("TOKEN")}`));
  const lookup = tool({ name: "lookup", effect: "read", retry: { attempts: 1 }, execute });
  const model = scriptedModel([{ calls: [{ tool: "lookup", input: { q: "private" } }] }, "private reply"]);
  const engine = await (await world()).open({ secrets: () => "private token" });
  await (await engine.start(agent({ name: "clerk", model, tools: [lookup] }), "private question")).result();
  const spans = tracer.spans().map(({ attributes, status, events }) => ({ attributes, status, events }));
  expect(spans.map(({ attributes }) => attributes["gen_ai.operation.name"])).toEqual([
    "chat",
    "execute_tool",
    "chat",
    "invoke_agent",
  ]);
  expect(spans[0].attributes).toMatchObject({
    "gen_ai.request.model": model.modelId,
    "gen_ai.usage.input_tokens": expect.any(Number),
  });
  expect(spans[1].attributes).toMatchObject({ "gen_ai.tool.name": "lookup", "error.type": "failed" });
  expect(JSON.stringify(spans)).not.toContain("private");
});
