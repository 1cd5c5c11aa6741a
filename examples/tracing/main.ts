// Registering a tracer provider is all it takes. The run is replayed after its question, and no span repeats.
import assert from "node:assert/strict";
import { trace } from "@opentelemetry/api";
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { agent, open, tool } from "keelson";
import { memoryStore, scriptedModel } from "keelson/testing";

const exporter = new InMemorySpanExporter();
trace.setGlobalTracerProvider(new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] }));

const clerk = agent({
  name: "clerk",
  model: scriptedModel([{ calls: [{ tool: "refund" }] }, "Refunded."]),
  tools: [tool({ name: "refund", approval: true, execute: () => "done" })],
});

const engine = await open({ store: await memoryStore() });
const run = await engine.start(clerk, "Refund order A-17.");
for (const { id } of (await run.wait()).requests) await run.resume(id, { approved: true });
await run.result();
await engine.close();

const names = exporter.getFinishedSpans().map(({ name }) => name);
console.log(names.join("\n"));
assert.equal(names.filter((name) => name.startsWith("chat")).length, 2);
