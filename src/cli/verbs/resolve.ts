import { Option } from "commander";
import { jsonArgument } from "../json-argument.ts";
import { MOVE_OPTIONS, type MoveFlags, moveOn, pickRequest, REQUEST_OPTION } from "../move-on.ts";
import { ACTOR_OPTION, actorOf, SEGMENT_OPTIONS } from "../segment-options.ts";
import { EXIT, usageError, type Verb } from "../verb.ts";

interface Flags extends MoveFlags {
  output?: string;
  error?: string;
  retry?: true;
  request?: string;
}

export const verb: Verb<[string], Flags> = {
  arguments: { "<id>": "the run" },
  options: [
    new Option("--output <json>", "it happened, with this result: JSON, @file or @-"),
    new Option("--error <text>", "it failed, and the run gets this error"),
    new Option("--retry", "it did not happen: send it again"),
    REQUEST_OPTION,
    ACTOR_OPTION,
    ...SEGMENT_OPTIONS,
    ...MOVE_OPTIONS,
  ],
  examples: [`keelson resolve dispute-A-17 --output '{"refund":"re_81"}'`, "keelson resolve dispute-A-17 --retry"],
  async run(cli, [id], flags) {
    const { error, retry } = flags;
    if ([flags.output, error, retry].filter((said) => said !== undefined).length !== 1) {
      throw usageError(
        "Give one of --output, --error and --retry.",
        "Look at the target system first, to learn which is true.",
      );
    }
    const output = await jsonArgument("--output", flags.output);
    const engine = await cli.read();
    const run = engine.run(id);
    const before = await run.state();
    if (before.kind !== "flow" && (flags.stopAt ?? flags.stopAfter) !== undefined) {
      throw usageError(`Run ${id} is not a flow, so it has no steps to stop at.`, "Use --supervise mutating.");
    }
    const request = pickRequest(cli, before, flags.request, "doubt");
    const resolution = retry ? { retry } : error === undefined ? { output } : { error };
    await run.resolve(request, resolution, { actor: actorOf(flags) });
    cli.output.note(`Resolved ${request}.`);
    const code = await moveOn(cli, engine, before, flags);
    // Settling the claim of an abandoned run is a success, although the run is not.
    return before.status === "abandoned" ? EXIT.ok : code;
  },
};
