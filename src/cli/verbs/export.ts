import { EXIT, type Verb } from "../verb.ts";

export const verb: Verb<[string], object> = {
  arguments: { "<id>": "the run" },
  examples: ["keelson export dispute-A-17 > dispute.jsonl"],
  async run(cli, [id]) {
    for await (const { text } of (await cli.read()).run(id).events()) await cli.output.printRecords([text]);
    return EXIT.ok;
  },
};
