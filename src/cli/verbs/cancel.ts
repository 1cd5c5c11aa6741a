import { Option } from "commander";
import { MOVE_OPTIONS, type MoveFlags, moveOn } from "../move-on.ts";
import { ACTOR_OPTION, actorOf } from "../segment-options.ts";
import { EXIT, type Verb } from "../verb.ts";

export const verb: Verb<[string], MoveFlags & { reason?: string }> = {
  arguments: { "<id>": "the run" },
  options: [new Option("--reason <text>", "why, for the log"), ACTOR_OPTION, ...MOVE_OPTIONS],
  examples: ['keelson cancel dispute-A-17 --reason "The customer withdrew it."'],
  async run(cli, [id], flags) {
    const engine = await cli.read();
    const run = engine.run(id);
    const before = await run.state();
    await run.cancel({ reason: flags.reason, actor: actorOf(flags) });
    cli.output.note("The cancel is stored.");
    // An agent that is winding down calls no model and no tool. A graph needs their schemas to find its agents.
    const offline = { ...flags, needsKey: false, connect: before.kind !== "agent" || before.parentId !== undefined };
    const code = await moveOn(cli, engine, before, offline);
    return code === EXIT.failed && (await run.state()).status === "cancelled" ? EXIT.ok : code;
  },
};
