import { readInput } from "../json-argument.ts";
import { statusOf } from "../outcome.ts";
import { count } from "../text.ts";
import { EXIT, type Verb } from "../verb.ts";

export const verb: Verb<[string], object> = {
  arguments: { "<file>": "one run's log as a JSON array or JSON Lines; - for standard input" },
  examples: ["keelson import run.jsonl", "keelson export ID --store a.db | keelson import - --store b.db"],
  async run(cli, [file]) {
    const log = await readInput(file);
    const state = await (await (await cli.open({ recover: false })).import(log)).state();
    cli.output.result(
      { id: state.id, kind: state.kind, status: state.status, verdict: state.verdict, length: state.length },
      [
        `Imported run ${state.id}: ${count(state.length, "event")}, ${statusOf(state)}.`,
        `    ${cli.commandOn("history", [state.id])}`,
      ],
    );
    return EXIT.ok;
  },
};
