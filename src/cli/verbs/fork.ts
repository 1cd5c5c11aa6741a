import { InvalidArgumentError, Option } from "commander";
import type { ForkResult } from "../../engine/fork.ts";
import { isKeelsonError, KeelsonError } from "../../log/errors.ts";
import type { Cli } from "../cli.ts";
import { drive } from "../drive.ts";
import { loadForRun, originOf } from "../load/files.ts";
import { MOVE_OPTIONS, type MoveFlags } from "../move-on.ts";
import { describeMoves } from "../next-moves.ts";
import { showOutcome } from "../outcome.ts";
import type { Line } from "../output.ts";
import { type CarriedFlags, describeRepeats, forkMove } from "../preview.ts";
import { EXIT, type Verb, wholeNumber } from "../verb.ts";

interface Flags extends MoveFlags, CarriedFlags {
  fromNode?: string;
  position?: number;
  acknowledgeWrites?: number[] | "all";
  dryRun?: boolean;
  id?: string;
}

export const verb: Verb<[string, string | undefined], Flags> = {
  arguments: { "<id>": "the run, which is left as it is", "[file]": "an edited definition for the fork" },
  options: [
    new Option("--from-node <node>", "graphs: run again from this node (default: where it failed or diverged)"),
    wholeNumber("--position <n>", "keep the events below this position").conflicts("fromNode"),
    new Option("--acknowledge-writes <positions>", "writes that may be sent again: 4,7 or all").argParser(positions),
    new Option("--dry-run", "list the writes that it would repeat, and change nothing"),
    new Option("--id <id>", "the id of the fork"),
    ...MOVE_OPTIONS,
  ],
  examples: [
    "keelson fork payroll-7 --from-node notify --dry-run",
    "keelson fork dispute-A-17 dispute.ts --position 3 --acknowledge-writes 3",
  ],
  async run(cli, [id, file], flags) {
    const { fromNode: node, position, acknowledgeWrites, dryRun } = flags;
    const origin = await (await cli.read()).run(id).state();
    const hasCode = file !== undefined || (originOf(origin) !== undefined && origin.kind !== "flow");
    const isDriven = hasCode && !dryRun && !flags.detach;
    const loaded = hasCode ? await loadForRun(cli, id, file, flags, isDriven ? "run" : "inspect") : undefined;
    const setup = { definitions: loaded?.definitions, ...loaded?.settings };
    const engine = await (isDriven ? cli.open(setup) : cli.read(setup));
    const edit = file === undefined ? {} : { definition: loaded?.definition, source: loaded?.source };
    const args = file === undefined ? [id] : [id, file];
    const fork = await engine
      .run(id)
      .fork({ node, position, acknowledgeWrites, dryRun, id: flags.id, ...edit })
      .catch((error) => Promise.reject(withCommand(cli, args, flags, error)));
    if (fork.runId === undefined) {
      cli.output.result(fork, describeDryRun(cli, args, flags, fork));
      return EXIT.ok;
    }
    const more = { fork };
    if (!flags.quiet && !cli.output.json) cli.output.note(`Forked ${id} at ${placeOf(fork)} as ${fork.runId}.`);
    if (isDriven) return drive(cli, engine, fork.runId, { ...flags, from: fork.position, more });
    showOutcome(cli, await engine.run(fork.runId).state(), more);
    return flags.detach ? EXIT.ok : EXIT.parked;
  },
};

function positions(text: string): number[] | "all" {
  if (text === "all") return text;
  if (/^\s*\d{1,15}(\s*,\s*\d{1,15})*\s*$/.test(text)) return text.split(",").map(Number);
  throw new InvalidArgumentError("Give positions with commas between them, or all.");
}

function placeOf({ position, node }: ForkResult): string {
  return node === undefined ? `position ${position}` : `the node "${node}" (position ${position})`;
}

function describeDryRun(cli: Cli, args: string[], flags: Flags, fork: ForkResult): Line[] {
  const subject = `A fork at ${placeOf(fork)}`;
  const repeats =
    fork.repeats.length > 0 ? describeRepeats(fork.repeats, subject) : [`${subject} would repeat no write.`];
  return [...repeats, ...describeMoves([forkMove(cli, args, flags, fork)])];
}

function withCommand(cli: Cli, args: string[], flags: Flags, error: unknown): unknown {
  if (!isKeelsonError(error, "write_replay_hazard")) return error;
  const { code, message, details } = error;
  const fork = details as unknown as ForkResult;
  const { when, command } = forkMove(cli, args, flags, fork);
  return new KeelsonError(code, { message, details, hint: `Nothing was changed. Fork later or, ${when}:\n${command}` });
}
