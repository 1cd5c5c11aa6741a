import { Option } from "commander";
import { showOutcome } from "../outcome.ts";
import { EXIT, type Verb } from "../verb.ts";

export const verb: Verb<[string], { reason?: string }> = {
  arguments: { "<id>": "the run" },
  options: [new Option("--reason <text>", "why, for the log")],
  examples: ['keelson abandon dispute-A-17 --reason "Settled by phone."'],
  async run(cli, [id], { reason }) {
    const run = (await cli.read()).run(id);
    const doubts = (await run.state()).requests.filter(({ kind }) => kind === "doubt");
    await run.abandon({ reason });
    showOutcome(cli, await run.state());
    for (const doubt of doubts) cli.output.note({ text: `Left unsettled. ${doubt.reason}`, tone: "yellow" });
    return EXIT.ok;
  },
};
