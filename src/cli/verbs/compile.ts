import { Option } from "commander";
import { authoringSchema } from "../../flow/compile/vocabulary.ts";
import { formatBundle } from "../../flow/ir-load.ts";
import { FLOW_OPTIONS, type FlowFlags } from "../load/flow.ts";
import { accessOf, setUp } from "../load/flow-access.ts";
import { readFlow, showWarnings } from "../load/flow-file.ts";
import { EXIT, usageError, type Verb } from "../verb.ts";
import { writeOut } from "../write-out.ts";

type Flags = FlowFlags & { out?: string; offline?: boolean; emitAuthoringSchema?: boolean };

export const verb: Verb<[string?], Flags> = {
  arguments: { "[file]": "a flow file" },
  options: [
    new Option("--out <file>", "write the IR there instead of printing it"),
    new Option("--offline", "ask no provider; IR made with no lock can be read but not run"),
    new Option("--emit-authoring-schema", "print the JSON Schema of flow files, for editors"),
    ...FLOW_OPTIONS,
  ],
  examples: ["keelson compile shop.flow.yaml --out shop.ir.json", "keelson run shop.ir.json"],

  async run(cli, [path], flags) {
    const { out, offline, lockfile } = flags;
    const emit = async (text: string, summary: object, line: string): Promise<number> => {
      if (out === undefined) await cli.output.printRecords(text.trimEnd().split("\n"));
      else
        await writeOut(out, text).then(() => cli.output.result({ path: out, ...summary }, [`Wrote ${out}: ${line}`]));
      return EXIT.ok;
    };
    if (flags.emitAuthoringSchema) return emit(`${JSON.stringify(authoringSchema(), null, 2)}\n`, {}, "the schema");
    if (path === undefined) throw usageError("Name a flow file.", "See: keelson compile --help");
    const compiled = await readFlow(path, { ...(await setUp(accessOf(flags))), offline, lockfile });
    const { root, warnings } = compiled;
    showWarnings(cli, warnings);
    const summary = { name: root.flowId, hash: root.irHash, warnings };
    return emit(formatBundle(compiled), summary, `flow ${root.flowId} ${root.irHash}`);
  },
};
