import { Option } from "commander";
import type { Run } from "../../engine/handle.ts";
import { decodeAgentEnvelope } from "../../log/agent/codec.ts";
import { AgentFold, encodeAgentState } from "../../log/agent/state.ts";
import type { Json } from "../../log/json/value.ts";
import { stringifyExact } from "../../log/json/write.ts";
import { showWire } from "../../log/value-codec-show.ts";
import { count, table } from "../text.ts";
import { EXIT, type Verb } from "../verb.ts";

/** A fold of either vocabulary, fed with envelopes as text. */
interface Fold {
  apply(text: string): void;
  json(): string;
  /** The status first, then whatever else there is to say. */
  facts(): [string, string][];
}

export const verb: Verb<[string], { each?: boolean }> = {
  arguments: { "<id>": "the run" },
  options: [new Option("--each", "the state of every prefix of the log, the empty one first, one a line")],
  examples: ["keelson replay dispute-A-17", "keelson replay dispute-A-17 --each --json"],
  async run(cli, [id], { each }) {
    const run = (await cli.read()).run(id);
    const fold = (await run.state()).kind === "flow" ? await flowFold() : agentFold();
    const { output } = cli;
    for await (const length of advance(run, fold)) {
      if (each && output.json) await output.printRecords([fold.json()]);
      else if (each)
        output.print(
          `${String(length).padStart(4)}  ${fold
            .facts()
            .map((fact) => fact.join(" "))
            .join(", ")}`,
        );
    }
    if (!each) output.json ? await output.printRecords([fold.json()]) : output.print(...table(fold.facts()));
    return EXIT.ok;
  },
};

/** Yields the length of each prefix once the fold has reached it. */
async function* advance(run: Run, fold: Fold): AsyncGenerator<number> {
  yield 0;
  for await (const { position, text } of run.events()) {
    fold.apply(text);
    yield position + 1;
  }
}

function agentFold(): Fold {
  const fold = new AgentFold();
  return {
    apply: (text) => fold.apply(decodeAgentEnvelope(text)),
    json: () => encodeAgentState(fold.state()),
    facts() {
      const { status, usage, pending_call, pending_calls = pending_call ? [pending_call] : [] } = fold.state();
      const { kind, ...said } = status;
      return [
        ["status", kind],
        ...Object.entries(said).map(([key, value]): [string, string] => [key, showWire(value as Json)]),
        ["tokens", `${usage.input_tokens} in / ${usage.output_tokens} out`],
        ...pending_calls.map((call): [string, string] => [
          "pending",
          `#${call.seq} ${call.kind === "Tool" ? `${call.tool} (${call.effect})` : "model call"}`,
        ]),
      ];
    },
  };
}

async function flowFold(): Promise<Fold> {
  const { CheckpointFold } = await import("../../log/flow/checkpoint.ts");
  const { decodeFlowEvent } = await import("../../log/flow/codec.ts");
  const { formatRunPath } = await import("../../log/flow/run-path.ts");
  const fold = new CheckpointFold();
  return {
    apply: (text) => fold.apply(decodeFlowEvent(text)),
    json: () => stringifyExact(fold.view() ?? null),
    facts() {
      const view = fold.view();
      if (view === undefined) return [["status", "not started"]];
      const facts: [string, string][] = [
        ["status", view.status],
        ["completed", count(view.completed.length, "step")],
        ["frontier", `${formatRunPath(view.frontier.runPath)} (${view.frontier.state})`],
      ];
      return view.humanPending ? [...facts, ["asking", view.humanPending.prompt]] : facts;
    },
  };
}
