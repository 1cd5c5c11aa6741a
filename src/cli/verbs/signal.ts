import { Option } from "commander";
import { jsonArgument } from "../json-argument.ts";
import { MOVE_OPTIONS, type MoveFlags, moveOn } from "../move-on.ts";
import type { Verb } from "../verb.ts";

export const verb: Verb<[string, string], MoveFlags & { input?: string; key?: string }> = {
  arguments: { "<id>": "the run", "<name>": "the signal's name" },
  options: [
    new Option("--input <json>", "the signal's value: JSON, @file or @-"),
    new Option("--key <key>", "a second signal with this name and key is dropped"),
    ...MOVE_OPTIONS,
  ],
  examples: [`keelson signal dispute-A-17 returned --input '{"parcel":"P-9"}' --key P-9`],
  async run(cli, [id, name], flags) {
    const value = await jsonArgument("--input", flags.input);
    const engine = await cli.read();
    const run = engine.run(id);
    const before = await run.state();
    const sent = await run.signal(name, value, { key: flags.key });
    cli.output.note(
      sent.duplicate ? "The run already has a signal with that key, so this one was dropped." : "The signal is stored.",
    );
    return moveOn(cli, engine, before, flags, sent);
  },
};
