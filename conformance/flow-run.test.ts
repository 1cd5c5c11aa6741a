import { readdirSync } from "node:fs";
import { loadFlow } from "keelson/flow";
import { decodeFlowEvent } from "keelson/log";
import { describe, expect, it } from "vitest";
import { buildReport } from "../src/flow/report/build.ts";
import { openEngine } from "../test/support/engine.ts";
import { testProvider } from "../test/support/test-provider.ts";
import { dataPath } from "./data.ts";

const EXPECTED = {
  "m0-hello.flow.yaml": {
    actions: ["findElement", "setElementValue", "findElement"],
    counts: { pass: 1, unverified: 2 },
  },
  "m2-checkout.flow.yaml": {
    answer: { decision: "ship" },
    actions: ["setElementValue", "setElementValue", "setElementValue", "tapElement"],
    counts: { pass: 5, done: 1 },
  },
  "mock-daemon-demo.flow.yaml": { actions: ["tap", "scroll", "inputText"], counts: { pass: 2, unverified: 1 } },
  "wifi-demo.flow.yaml": {
    params: { ssid: "Home" },
    actions: ["tapElement", "setElementValue", "findElement"],
    counts: { pass: 1, unverified: 2 },
  },
};

async function runExample(file, options = {}) {
  const { params = {}, answer } = EXPECTED[file];
  const provider = testProvider({ name: "devicerail", ...options });
  const engine = await openEngine();
  const run = await engine.start(await loadFlow(dataPath("pointlock/flows", file), { providers: [provider] }), params);
  const { requests } = await run.wait();
  if (requests.length > 0) await run.resume(requests[0].id, answer);
  const state = await run.wait();
  const events = [];
  for await (const { text } of run.events()) events.push(decodeFlowEvent(text));
  return { state, provider, report: buildReport(events) };
}

describe("example flows on a provider that echoes", () => {
  it.each(readdirSync(dataPath("pointlock/flows")))("%s passes", async (file) => {
    const { state, provider, report } = await runExample(file);
    expect(state).toMatchObject({ status: "completed", verdict: "pass" });
    expect(provider.calls.map(({ actionName }) => actionName)).toEqual(EXPECTED[file].actions);
    expect(report.counts).toEqual(EXPECTED[file].counts);
  });

  it.each(["m0-hello.flow.yaml", "m2-checkout.flow.yaml", "wifi-demo.flow.yaml"])(
    "%s fails when other text is typed",
    async (file) => {
      const { state } = await runExample(file, { actions: { setElementValue: () => ({ value: "other" }) } });
      expect(state).toMatchObject({ status: "failed", verdict: "fail" });
    },
  );
});
