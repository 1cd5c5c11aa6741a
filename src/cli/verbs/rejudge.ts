import { type Rejudgment, rejudge } from "../../flow/align/rejudge.ts";
import { storedFlow } from "../../flow/run/stored.ts";
import { hasEnded } from "../../store/rows.ts";
import { FLOW_OPTIONS, type FlowFlags } from "../load/flow.ts";
import { accessOf, setUp } from "../load/flow-access.ts";
import { readFlow } from "../load/flow-file.ts";
import { flowEvents, flowState } from "../load/flow-run.ts";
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
    const isOver = hasEnded(state.status);
    const lines = [
      ...describe(result),
      `${isOver ? describeOutcome(result) : `Run ${id} has not ended.`} Nothing was stored.`,
    ];
    if (result.changes.length > 0)
      lines.push(`To see what resuming would do: ${cli.command("resume", id, path, "--preview")}`);
    cli.output.result(result, lines);
    if (!isOver && result.after !== "fail") return EXIT.parked;
    return result.after ? EXIT_FOR[result.after] : EXIT.ok;
  },
};

function describe({ changes, unchanged, skipped }: Rejudgment): string[] {
  const rows = [
    ...changes.map(({ before, after, place, summary }) => [`${nameOf(before)} → ${nameOf(after)}`, place, summary]),
    ...skipped.map(({ place, reason }) => ["not judged", place, reason]),
  ];
  return [...table(rows), `${count(changes.length, "verdict")} would change; ${count(unchanged, "step")} would not.`];
}

function describeOutcome({ runId, before, after }: Rejudgment): string {
  return `Run ${runId} would ${before === after ? "stay" : `go from ${nameOf(before)} to`} ${nameOf(after)}.`;
}

function nameOf(status: Rejudgment["after"]): string {
  return status ?? "unverified";
}
