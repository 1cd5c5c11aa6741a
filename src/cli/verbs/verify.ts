import { Option } from "commander";
import { count } from "../text.ts";
import { EXIT, type Verb } from "../verb.ts";

export const verb: Verb<[], { repair?: boolean }> = {
  options: [new Option("--repair", "rebuild summaries that differ from their logs; a log is never changed")],
  examples: ["keelson verify", "keelson verify --store backup.db --json"],
  async run(cli, _args, { repair }) {
    const report = await (await cli.read()).verify({ repair });
    const left = report.problems.filter(({ repaired }) => !repaired);
    const hints = [
      left.some(({ code }) => code === "stale_summary") && `To rebuild summaries: ${cli.command("verify", "--repair")}`,
      left.some(({ code }) => code !== "stale_summary") &&
        "A damaged log cannot be mended. Restore the store from a backup.",
    ];
    cli.output.result({ ok: left.length === 0, ...report }, [
      ...report.problems.map(({ runId, message, repaired }) => `${runId}: ${message}${repaired ? " Repaired." : ""}`),
      {
        text: `${count(report.runs, "run")}, ${count(report.events, "event")}: ${left.length > 0 ? count(left.length, "problem") : "all intact"}.`,
        tone: left.length > 0 ? "red" : "green",
      },
      ...hints.filter((hint) => hint !== false),
    ]);
    return left.length > 0 ? EXIT.failed : EXIT.ok;
  },
};
