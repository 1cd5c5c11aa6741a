import { InvalidArgumentError, Option } from "commander";
import type { Budget } from "../../agent/budget.ts";
import type { Engine } from "../../engine/engine.ts";
import type { RunState } from "../../engine/state.ts";
import type { Definition } from "../../kernel/definition.ts";
import { isKeelsonError, KeelsonError } from "../../log/errors.ts";
import { nearest } from "../../log/suggest.ts";
import { hasEnded } from "../../store/rows.ts";
import { drive } from "../drive.ts";
import { jsonArgument } from "../json-argument.ts";
import { type LoadedFile, loadFile, RUN_OPTIONS } from "../load/files.ts";
import { MOVE_OPTIONS, type MoveFlags } from "../move-on.ts";
import { showOutcome } from "../outcome.ts";
import { SEGMENT_OPTIONS, segmentOf, segmentWords } from "../segment-options.ts";
import { duration, EXIT, keyValues, repeatable, usageError, type Verb, wholeNumber } from "../verb.ts";

interface Flags extends MoveFlags {
  input?: string;
  param?: string[];
  name?: string;
  id?: string;
  label?: string[];
  queue?: string;
  queueKey?: string;
  maxSteps?: number;
  maxTokens?: number;
  maxCost?: number;
  maxTime?: number;
}

export const verb: Verb<[string], Flags> = {
  arguments: { "<file>": "a TypeScript or JavaScript module, an agent file, a graph or a flow" },
  options: [
    new Option("--input <json>", "the run's input: JSON, @file or @- for standard input"),
    ...RUN_OPTIONS,
    new Option("--name <name>", "which of a module's definitions (default: its default export, or its only one)"),
    new Option("--id <id>", "the run's id; the same command again carries that run on"),
    repeatable("--label <key=value>", "a label to find the run by"),
    new Option("--queue <name>", "one of the queues that the module exports"),
    new Option("--queue-key <key>", "what the queue's perKey limit counts"),
    wholeNumber("--max-steps <count>", "budget of model calls, for the run and all below it"),
    wholeNumber("--max-tokens <count>", "budget of tokens"),
    new Option("--max-cost <usd>", "budget of dollars; every model needs a price").argParser(dollars),
    duration("--max-time <duration>", "budget of wall time, such as 10m"),
    ...SEGMENT_OPTIONS,
    ...MOVE_OPTIONS,
  ],
  examples: [
    `keelson run agent.toml --input '"Sort the inbox"' --max-cost 0.50`,
    `keelson run dispute.ts --input '{"order":"A-17"}' --id dispute-A-17`,
    "keelson run order.flow.yaml --param item=lamp --allow-host shop.example --supervise mutating",
  ],
  async run(cli, [file], flags) {
    const { id, queue, queueKey, detach } = flags;
    const given = await jsonArgument("--input", flags.input);
    const choices = { id, queue, queueKey, ...segmentOf(flags) };
    const options = { ...choices, labels: keyValues("--label", flags.label), budget: budgetOf(flags) };
    const loaded = await loadFile(cli, file, flags, detach ? "inspect" : "run");
    const definition = choose(file, loaded, flags.name);
    checkBreakpoints(definition, flags);
    if (flags.param?.length && loaded.input === undefined)
      throw usageError(`--param is for flow files, and ${file} is not one.`, "Give its input with --input JSON.");
    const input = loaded.input ? loaded.input(given) : given;
    const setup = { definitions: loaded.definitions, ...loaded.settings };
    const engine = await cli.open({ ...setup, recover: !detach && "started" });
    const earlier = await stateOf(engine, id);
    // A start does nothing to a run that exists, so the choices reach it through `continue`, before anything drives it.
    const hasChoices =
      earlier && !detach && !hasEnded(earlier.status) && !earlier.blocked && segmentWords(flags).length > 0;
    const starter = hasChoices ? await cli.read(setup) : engine;
    const run = await starter.start(definition, input, { ...options, source: loaded.source });
    if (hasChoices) await engine.run(run.id).continue(segmentOf(flags));
    if (detach) {
      showOutcome(cli, await run.state());
      return EXIT.ok;
    }
    const heading = `Run ${run.id}: ${definition.kind} ${definition.name}`;
    if (!flags.quiet) cli.output.note(earlier ? `${heading}, already started` : heading);
    return drive(cli, engine, run.id, { ...flags, from: earlier?.length });
  },
};

async function stateOf(engine: Engine, id: string | undefined): Promise<RunState | undefined> {
  try {
    return id === undefined ? undefined : await engine.run(id).state();
  } catch (error) {
    if (isKeelsonError(error, "unknown_run")) return undefined;
    throw error;
  }
}

function dollars(text: string): number {
  if (!/^\$?(\d{1,9}(\.\d*)?|\.\d+)$/.test(text)) throw new InvalidArgumentError("Give dollars, such as 0.50.");
  return Number(text.replace("$", ""));
}

function budgetOf({
  maxSteps: steps,
  maxTokens: tokens,
  maxCost: costUsd,
  maxTime: wallTime,
}: Flags): Budget | undefined {
  const budget = { steps, tokens, costUsd, wallTime };
  return Object.values(budget).some((limit) => limit !== undefined) ? budget : undefined;
}

function choose(file: string, { definitions, preferred }: LoadedFile, name: string | undefined): Definition {
  const only = definitions.length === 1 ? definitions[0] : undefined;
  const chosen = name === undefined ? (preferred ?? only) : definitions.findLast((one) => one.name === name);
  if (chosen) return chosen;
  const names = [...new Set(definitions.map((definition) => definition.name))];
  if (names.length === 0) {
    throw new KeelsonError("invalid_module", {
      message: `${file} exports nothing that can be run.`,
      hint: "Export a definition: export default workflow({ name, run })",
    });
  }
  throw usageError(
    name === undefined
      ? `${file} exports ${names.join(", ")}.`
      : `${file} has no "${name}". It has ${names.join(", ")}.`,
    `Choose one: --name ${(name && nearest(name, names)) ?? names[0]}`,
  );
}

/** A breakpoint that is silently ignored would let through the write that it was meant to hold. */
function checkBreakpoints({ kind }: Definition, { stopAt, stopAfter, detach, queue }: Flags): void {
  if (stopAt === undefined && stopAfter === undefined) return;
  if (kind === "flow" && !detach && queue === undefined) return;
  throw usageError(
    "--stop-at and --stop-after work only for a flow that starts at once, without --detach or --queue.",
    "To hold each write for a person, use --supervise mutating.",
  );
}
