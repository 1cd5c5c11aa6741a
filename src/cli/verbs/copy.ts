import { Option } from "commander";
import { copyStores } from "../../engine/copy.ts";
import { count } from "../text.ts";
import { EXIT, usageError, type Verb } from "../verb.ts";

export const verb: Verb<[string, string], { reencrypt?: boolean }> = {
  arguments: {
    "<from>": "a SQLite file or a postgres:// URL, with its workers stopped",
    "<to>": "a new or empty store",
  },
  options: [new Option("--reencrypt", "encode everything again with the present codec, so that an old key can go")],
  examples: ["keelson copy keelson.db postgres://app@db/app"],
  async run(cli, [from, to], { reencrypt }) {
    const codec = reencrypt ? await cli.codec() : undefined;
    if (reencrypt && !codec) throw usageError("--reencrypt needs a codec.", "Set KEELSON_KEYS, or give --codec.");
    const copied = await copyStores(from, to, codec);
    const totals = `${count(copied.runs, "run")} (${copied.unfinished} unfinished) and ${count(copied.events, "event")}`;
    cli.output.result(copied, [`Copied ${totals}. The copy matches the source, which is unchanged.`]);
    if (copied.unfinished > 0) {
      const text = "Start workers on the new store only: a run that is driven in both would send its writes twice.";
      cli.output.note({ text, tone: "yellow" });
    }
    return EXIT.ok;
  },
};
