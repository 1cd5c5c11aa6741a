import { Option } from "commander";
import { reportHtml } from "../../flow/report/html.ts";
import { reportJUnit } from "../../flow/report/junit.ts";
import { reportText } from "../../flow/report/text.ts";
import { readReport } from "../load/flow-run.ts";
import { EXIT, type Verb } from "../verb.ts";
import { writeOut } from "../write-out.ts";

const FORMATS = ["text", "json", "junit", "html"] as const;
type Format = (typeof FORMATS)[number];

const BY_ENDING: Record<string, Format> = { json: "json", xml: "junit", html: "html", htm: "html" };

export const verb: Verb<[string], { format?: Format; out?: string }> = {
  arguments: { "<id>": "a run of a flow, finished or not" },
  options: [
    new Option("--format <format>", "(default: by the ending of --out, else text)").choices(FORMATS),
    new Option("--out <file>", "write the report there"),
  ],
  examples: ["keelson report first", "keelson report first --out report.html", "keelson report first --format junit"],

  async run(cli, [id], { format: chosen, out }) {
    const engine = await cli.read();
    const report = await readReport(cli, engine, id);
    const byEnding = BY_ENDING[/\.(json|xml|html?)$/i.exec(out ?? "")?.[1]?.toLowerCase() ?? ""];
    const format = chosen ?? byEnding ?? (cli.output.json ? "json" : "text");
    const render = {
      text: () => reportText(report),
      json: () => JSON.stringify(report, null, cli.output.json ? undefined : 2),
      junit: () => reportJUnit(report),
      html: () => reportHtml(report, (sha256) => engine.blob(sha256)),
    };
    const text = await render[format]();
    if (out === undefined) await cli.output.printRecords(text.split("\n"));
    else {
      await writeOut(out, `${text}\n`);
      cli.output.result({ path: out, format, result: report.result }, [
        `Wrote ${out}. ${report.flowId}: ${report.result}`,
      ]);
    }
    return EXIT.ok;
  },
};
