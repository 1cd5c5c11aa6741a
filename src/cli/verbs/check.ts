import { Option } from "commander";
import { KeelsonError } from "../../log/errors.ts";
import { CHECK_OPTIONS, LOAD_OPTIONS, loadFile } from "../load/files.ts";
import type { CarriedFlags } from "../preview.ts";
import { table } from "../text.ts";
import { EXIT, type Verb } from "../verb.ts";

export const verb: Verb<[string], CarriedFlags & { runs?: boolean }> = {
  arguments: { "<file>": "a module, an agent file, a graph or a flow" },
  options: [
    new Option("--runs", "also say what this file would do to each unfinished run in the store"),
    ...CHECK_OPTIONS,
    ...LOAD_OPTIONS,
  ],
  examples: [
    "keelson check agent.toml",
    "keelson check dispute.ts --runs",
    "keelson check review.graph.json --mermaid",
  ],
  async run(cli, [file], flags) {
    const { definitions, settings, preferred, report } = await loadFile(cli, file, flags, "inspect");
    if (definitions.length === 0) {
      throw new KeelsonError("invalid_module", {
        message: `${file} loads, but exports no workflow, agent, graph or flow.`,
        hint: "Export a definition: export default workflow({ name, run })",
      });
    }
    if (flags.runs) {
      const { checkRuns } = await import("../preview.ts");
      return checkRuns(cli, await cli.read({ definitions, ...settings }), definitions, file, flags);
    }
    const all = definitions.map(({ kind, name, driver }) => ({ kind, name, hash: driver.hash }));
    const main = all[preferred ? definitions.indexOf(preferred) : 0];
    const listed = report?.alone ? [] : table(all.map(Object.values));
    cli.output.result({ valid: true, ...main, definitions: all, ...report?.json }, [
      ...listed,
      ...(report?.lines ?? []),
    ]);
    return EXIT.ok;
  },
};
