import { agent } from "keelson";
import { scriptedModel } from "keelson/testing";
import { expect, it } from "vitest";
import { bank, define, holds, pay, read } from "../flow/run-support.ts";
import { call, chain, mapOf, started } from "./support.ts";

const params = { cents: { schema: { type: "integer" }, required: true } };
const payout = () =>
  define({ params, steps: [read("look"), pay("pay", {}, holds("params.cents < 100"))] }, { providers: [bank()] });

it("fails a node whose flow does not pass, and names the verdict", async () => {
  const { state } = await started(chain("g", { pay: call(await payout()) }), { cents: 500 });
  expect(state.error).toMatchObject({ code: "ToolFailed", cause: { code: "verdict_fail" } });
});

it("collects the verdicts of a map of flows, and a fork counts their mutations alone", async () => {
  const definition = chain("g", { each: mapOf("pay", { onFailure: "collect" }) }, { pay: call(await payout()) });
  const { run, state } = await started(definition, [{ cents: 5 }, { cents: 500 }]);
  expect(state.output).toMatchObject([
    { ok: true, verdict: "pass" },
    { ok: false, verdict: "fail" },
  ]);
  const { repeats } = await run.fork({ node: "each", dryRun: true });
  expect(repeats.map(({ write }) => write)).toEqual(["action pay at demo/pay", "action pay at demo/pay"]);
});

it("tells an agent the verdict of a flow that it has as a tool", async () => {
  const calls = [5, 500].map((cents) => ({ tool: "demo", input: { cents } }));
  const model = scriptedModel([{ calls }, ({ results }) => JSON.stringify(results)]);
  const { state } = await started(agent({ name: "teller", model, tools: [await payout()] }), "pay");
  expect(JSON.parse(state.output)).toMatchObject([
    { isError: false, output: expect.stringContaining('"verdict":"pass"') },
    { isError: true, output: expect.stringContaining("verdict fail") },
  ]);
});
