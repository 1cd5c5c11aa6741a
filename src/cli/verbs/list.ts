import { Option } from "commander";
import type { ListQuery } from "../../engine/list.ts";
import type { RunState } from "../../engine/state.ts";
import { STATUSES, type Status } from "../../store/rows.ts";
import { statusOf, toneOf } from "../outcome.ts";
import type { Line } from "../output.ts";
import { shorten, showTime, table } from "../text.ts";
import { EXIT, keyValues, repeatable, type Verb, wholeNumber } from "../verb.ts";

interface Flags extends Pick<ListQuery, "name" | "kind" | "limit" | "cursor"> {
  status?: string[];
  label?: string[];
  parent?: string;
  roots?: boolean;
}

export const verb: Verb<[], Flags> = {
  options: [
    repeatable("--status <status>", `one of ${STATUSES.join(", ")}`),
    new Option("--name <name>", "runs of this definition"),
    new Option("--kind <kind>", "runs of this kind").choices(["workflow", "agent", "graph", "flow"]),
    repeatable("--label <key=value>", "runs with this label"),
    new Option("--parent <id>", "the children of this run"),
    new Option("--roots", "leave out child runs").conflicts("parent"),
    wholeNumber("--limit <count>", "how many (default: 50, at most 1000)"),
    new Option("--cursor <cursor>", "the next page, as the page before names it"),
  ],
  examples: ["keelson list", "keelson list --status failed --status blocked --label team=billing"],
  async run(cli, _args, { status, label, parent, roots, ...query }) {
    const page = await (await cli.read()).list({
      ...query,
      status: status?.flatMap((given) => given.split(",")) as Status[] | undefined,
      labels: label && keyValues("--label", label),
      parentId: roots ? null : parent,
    });
    cli.output.result(page, page.runs.length > 0 ? tableOf(page.runs) : ["No runs."]);
    if (page.cursor && !cli.output.json) cli.output.note(`There are more: add --cursor ${page.cursor}`);
    return EXIT.ok;
  },
};

function tableOf(runs: RunState[]): Line[] {
  const rows = runs.map((run) => [
    ...[run.id, run.kind, shorten(run.name, 32), statusOf(run), showTime(run.updatedAtMs)],
    run.costUsd > 0 ? `$${run.costUsd.toFixed(4)}` : "",
    shorten(run.reason ?? "", 60),
  ]);
  const [head = "", ...lines] = table([["ID", "KIND", "NAME", "STATUS", "UPDATED", "COST", "REASON"], ...rows]);
  return [head, ...runs.map((run, at) => ({ text: lines[at] ?? "", tone: toneOf(run) }))];
}
