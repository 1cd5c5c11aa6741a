import { Option } from "commander";
import type { GraphSource } from "../../graph/source.ts";
import { KeelsonError } from "../../log/errors.ts";
import type { JsonObject } from "../../log/json/value.ts";
import { count } from "../text.ts";
import { repeatable } from "../verb.ts";
import type { SupplyFlags } from "./graph-supplies.ts";
import type { LoadContext, Loaded, Loader } from "./loader.ts";

interface GraphFlags extends SupplyFlags {
  mermaid?: boolean;
}

export const loader: Loader<GraphFlags> = {
  options: [
    repeatable("--agent <file>", "graphs: an agent file, or a module that exports agents"),
    repeatable("--tools <file>", "graphs: a module that exports tools or definitions, or a flow file"),
  ],
  checkOptions: [new Option("--mermaid", "graphs: print a Mermaid flowchart")],

  async load(path, context) {
    const [{ readGraphFile }, { graphNameOf }, { describeProblem }] = await Promise.all([
      import("../../graph/parse.ts"),
      import("../../graph/graph.ts"),
      import("../../graph/problem.ts"),
    ]);
    const source = await readGraphFile(path);
    for (const warning of source.warnings) warn(context, describeProblem(warning));
    const { supplyGraph } = await import("./graph-supplies.ts");
    const { lacking, ...loaded } = await supplyGraph(graphNameOf(path), source, context);
    if (!context.flags.mermaid) for (const text of lacking) warn(context, text);
    return { ...loaded, report: await reportOn(source, context.flags) };
  },

  async revive(origin, context) {
    const { engine, hash, runId, memory } = origin;
    const stored = await engine.blob(hash);
    if (stored === undefined) {
      const message = `The store does not have the graph ${hash}.`;
      throw new KeelsonError("unknown_definition", { message, hint: "Give its file: keelson resume ID FILE." });
    }
    const text = Buffer.from(stored).toString();
    const { name } = await engine.run(runId).state();
    const { supplyGraph } = await import("./graph-supplies.ts");
    return supplyGraph(name, { document: JSON.parse(text), hash, text }, { ...context, memory }, origin);
  },
};

function warn({ cli }: LoadContext, text: string): void {
  cli.output.note({ text: `warning: ${text}`, tone: "yellow" });
}

async function reportOn({ document, summary, warnings }: GraphSource, flags: GraphFlags): Promise<Loaded["report"]> {
  const json = JSON.parse(JSON.stringify({ ...summary, warnings })) as JsonObject;
  if (flags.mermaid) {
    const mermaid = (await import("../../graph/mermaid.ts")).graphToMermaid(document);
    return { lines: mermaid.split("\n"), json: { ...json, mermaid }, alone: true };
  }
  return { lines: [`${count(summary.node_count, "node")}, ${count(summary.edge_count, "edge")}`], json };
}
