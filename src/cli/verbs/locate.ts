import { join } from "node:path";
import { Option } from "commander";
import type { Engine } from "../../engine/engine.ts";
import { locateSteps } from "../../flow/report/locate.ts";
import type { StepReport } from "../../flow/report/model.ts";
import { stepText } from "../../flow/report/text.ts";
import { readReport } from "../load/flow-run.ts";
import { EXIT, usageError, type Verb } from "../verb.ts";
import { writeOut } from "../write-out.ts";

const ENDINGS = new Map([
  ["image/png", "png"],
  ["image/jpeg", "jpg"],
  ["application/json", "json"],
  ["text/plain", "txt"],
]);

export const verb: Verb<[string, string?], { step?: string; save?: string }> = {
  arguments: { "<id>": "a run of a flow", "[step]": "a step's id, for all its instances, or the path of one" },
  options: [
    new Option("--step <step>", "the same as the second argument"),
    new Option("--save <folder>", "write the step's evidence there"),
  ],
  examples: ["keelson locate first place_order --save evidence", "keelson locate first 'each[2]/order' --json"],

  async run(cli, [id, named], { step = named, save }) {
    if (step === undefined) throw usageError("Name a step.", `This lists them: ${cli.command("report", id)}`);
    const engine = await cli.read();
    const steps = locateSteps(await readReport(cli, engine, id), step);
    const saved = save === undefined ? undefined : await saveEvidence(engine, steps, save);
    const lines = steps.map(stepText).join("\n\n").split("\n");
    cli.output.result({ steps, saved }, [...lines, ...(saved ?? []).map((path) => `Wrote ${path}`)]);
    return EXIT.ok;
  },
};

async function saveEvidence(engine: Engine, steps: StepReport[], folder: string): Promise<string[]> {
  const saved: string[] = [];
  const mediaTypes = new Map(steps.flatMap(({ evidence }) => evidence.map((ref) => [ref.sha256, ref.asset.mediaType])));
  for (const [sha256, mediaType] of mediaTypes) {
    // An imported log can name anything, and the name becomes a path.
    const bytes = /^[0-9a-f]{64}$/.test(sha256) ? await engine.blob(sha256) : undefined;
    if (bytes === undefined) continue;
    const path = join(folder, `${sha256.slice(0, 12)}.${ENDINGS.get(mediaType.split(";")[0] ?? "") ?? "bin"}`);
    await writeOut(path, bytes);
    saved.push(path);
  }
  return saved;
}
