import { Option } from "commander";
import { decodeAgentEnvelope } from "../../log/agent/codec.ts";
import { EventLines, widthOf } from "../event-lines.ts";
import { showOutcome } from "../outcome.ts";
import { EXIT, type Verb, wholeNumber } from "../verb.ts";

export const verb: Verb<[string], { from?: number; follow?: boolean; full?: boolean }> = {
  arguments: { "<id>": "the run" },
  options: [
    wholeNumber("--from <position>", "begin at this position (default: 0)"),
    new Option("-f, --follow", "go on with new events until the run ends"),
    new Option("--full", "do not shorten long values"),
  ],
  examples: ["keelson history dispute-A-17", "keelson history dispute-A-17 --follow --json"],
  async run(cli, [id], { from, follow, full }) {
    const run = (await cli.read()).run(id);
    const lines = new EventLines(full ? Number.POSITIVE_INFINITY : widthOf(process.stdout));
    // Only a log from elsewhere holds numbers that the engine's quick reading would round.
    const { imported, kind } = await run.state();
    const isExact = imported && kind !== "flow";
    for await (const entry of run.events({ from, follow })) {
      if (cli.output.json) await cli.output.printRecords([entry.text]);
      else
        cli.output.print(lines.describe(isExact ? { ...entry, event: decodeAgentEnvelope(entry.text).event } : entry));
    }
    const state = await run.state();
    if (cli.output.json || state.status === "completed") return EXIT.ok;
    cli.output.print("");
    showOutcome(cli, state);
    return EXIT.ok;
  },
};
