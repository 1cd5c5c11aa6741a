import { Option } from "commander";
import type { ContinueOptions } from "../../engine/continue.ts";
import type { Preview } from "../../kernel/preview.ts";
import { isKeelsonError } from "../../log/errors.ts";
import type { Json } from "../../log/json/value.ts";
import { hasEnded } from "../../store/rows.ts";
import type { Cli } from "../cli.ts";
import { drive } from "../drive.ts";
import { jsonArgument } from "../json-argument.ts";
import { loadForRun, originOf } from "../load/files.ts";
import { MOVE_OPTIONS, type MoveFlags, pickRequest, REQUEST_OPTION } from "../move-on.ts";
import { exitCodeOf, showOutcome } from "../outcome.ts";
import { type CarriedFlags, showPreview } from "../preview.ts";
import { ACTOR_OPTION, actorOf, SEGMENT_OPTIONS, segmentOf } from "../segment-options.ts";
import { EXIT, repeatable, usageError, type Verb } from "../verb.ts";

interface Flags extends MoveFlags, CarriedFlags {
  input?: string;
  request?: string;
  preview?: boolean;
  allowMutatingReexec?: string[];
}

export const verb: Verb<[string, string | undefined], Flags> = {
  arguments: { "<id>": "the run", "[file]": "an edited definition (default: the one that the run was started with)" },
  options: [
    new Option("--input <json>", "the answer to a request: JSON, @file or @-"),
    REQUEST_OPTION,
    ACTOR_OPTION,
    new Option("--preview", "say what would be kept and what would run again, and change nothing").conflicts("detach"),
    repeatable("--allow-mutating-reexec <step>", "flows: let this step's finished write be sent again"),
    repeatable("--force-reexecute <step>", "flows: run this step again although it is unchanged"),
    ...SEGMENT_OPTIONS,
    ...MOVE_OPTIONS,
  ],
  examples: [
    "keelson resume dispute-A-17",
    `keelson resume dispute-A-17 --input '{"approved":true}'`,
    "keelson resume order-3 order.flow.yaml --preview",
  ],
  async run(cli, [id, file], flags) {
    const value = await jsonArgument("--input", flags.input);
    if (value === undefined && flags.request !== undefined) {
      throw usageError(
        "--request needs an answer.",
        "Add --input JSON. `keelson inbox` shows what each request takes.",
      );
    }
    const { allowMutatingReexec, forceReexecute } = flags;
    const choices = { ...segmentOf(flags), allowMutatingReexec, forceReexecute };
    const isPlain = file === undefined && !flags.preview && Object.values(choices).every((one) => one === undefined);
    if (flags.detach && !isPlain) {
      throw usageError("--detach cannot hand a file or a choice to a worker.", "Leave it out, or give only an answer.");
    }
    const code = isPlain ? await withoutDefinition(cli, id, value, flags) : undefined;
    return code ?? withDefinition(cli, [id, file], value, flags, choices);
  },
};

/** Undefined if the run's definition is needed after all. */
async function withoutDefinition(
  cli: Cli,
  id: string,
  value: Json | undefined,
  flags: Flags,
): Promise<number | undefined> {
  const run = (await cli.read()).run(id);
  const state = await run.state();
  const isForOthers = flags.detach || (value !== undefined && originOf(state) === undefined);
  if (!isForOthers && !hasEnded(state.status)) return undefined;
  if (value !== undefined) await run.resume(pickRequest(cli, state, flags.request), value, { actor: actorOf(flags) });
  else if (!hasEnded(state.status)) await run.continue();
  const now = await run.state();
  showOutcome(cli, now);
  return flags.detach ? EXIT.ok : exitCodeOf(now);
}

async function withDefinition(
  cli: Cli,
  [id, file]: [string, string | undefined],
  value: Json | undefined,
  flags: Flags,
  choices: ContinueOptions,
): Promise<number> {
  const loaded = await loadForRun(cli, id, file, flags, flags.preview ? "inspect" : "run");
  const { definitions, settings, state, source } = loaded;
  const { supervise, ...forFlows } = choices;
  if (state.kind !== "flow" && Object.values(forFlows).some((choice) => choice !== undefined)) {
    throw usageError(
      `Run ${id} is not a flow, so it has no steps to name.`,
      "To run a part of it again, use keelson fork.",
    );
  }
  const options = { ...choices, definition: file === undefined ? undefined : loaded.definition };
  if (flags.preview) {
    return showPreview(cli, await (await cli.read({ definitions, ...settings })).run(id).preview(options), file, flags);
  }
  const answer =
    value === undefined ? undefined : { request: pickRequest(cli, state, flags.request), value, actor: actorOf(flags) };
  const engine = await cli.open({ definitions, ...settings });
  try {
    await engine.run(id).continue({ ...options, answer, ...(source && { source }) });
  } catch (error) {
    if (!isKeelsonError(error) || error.details?.preview === undefined || cli.output.json) throw error;
    showPreview(cli, error.details.preview as Preview, file, flags);
    throw error;
  }
  if (state.status === "running" && !flags.quiet) cli.output.note(`Another process is running ${id}. Following it.`);
  return drive(cli, engine, id, { ...flags, from: state.length });
}
