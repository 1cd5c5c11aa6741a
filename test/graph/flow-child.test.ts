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
