import { type Rejudgment, rejudge } from "../../flow/align/rejudge.ts";
import { storedFlow } from "../../flow/run/stored.ts";
import { FLOW_OPTIONS, type FlowFlags } from "../load/flow.ts";
import { accessOf, setUp } from "../load/flow-access.ts";
import { readFlow } from "../load/flow-file.ts";
import { flowEvents, flowState } from "../load/flow-run.ts";
import type { Line } from "../output.ts";
import { count, table } from "../text.ts";
import { EXIT, type Verb } from "../verb.ts";

const EXIT_FOR = { pass: EXIT.ok, fail: EXIT.failed, unknown: EXIT.unknown };

export const verb: Verb<[string, string], FlowFlags> = {
  arguments: { "<id>": "a run of a flow", "<file>": "its flow, with edited assertions" },
  options: FLOW_OPTIONS,
  examples: ["keelson rejudge first shop.flow.yaml"],

  async run(cli, [id, path], flags) {
    const engine = await cli.read();
    const state = await flowState(cli, engine, id);
    const { providers, vision } = await setUp(accessOf(flags, state.source?.memory));
    // The run's own locks say what its providers offered, so that none has to be opened.
    const { lockfiles } = await storedFlow(engine, state.definition);
    const edited = await readFlow(path, { providers, lockfiles, lockfile: flags.lockfile, offline: true });
    const result = await rejudge(await flowEvents(engine, id), edited, { blobs: engine, vision });
    const next =
      result.changes.length > 0
        ? [`To see what resuming with it would do: ${cli.command("resume", id, path, "--preview")}`]
        : [];
    cli.output.result(result, [...describe(result), "Nothing was stored.", ...next]);
    return result.after ? EXIT_FOR[result.after] : EXIT.ok;
  },
};

function describe({ runId, before, after, changes, unchanged, skipped }: Rejudgment): Line[] {
  const name = (status: string | null): string => status ?? "unverified";
  const rows = [
    ...changes.map((change) => [`${name(change.before)} → ${name(change.after)}`, change.place, change.summary]),
    ...skipped.map(({ place, reason }) => ["not judged", place, reason]),
  ];
  const outcome = before === after ? `stays ${name(after)}` : `goes from ${name(before)} to ${name(after)}`;
  return [
    ...table(rows),
    `${count(changes.length, "verdict")} would change, ${unchanged} would not. Run ${runId} ${outcome}.`,
  ];
}
