import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { count } from "../text.ts";
import { EXIT, type Verb } from "../verb.ts";

export const verb: Verb<[string], object> = {
  arguments: { "<file>": "a new file for the copy" },
  examples: ["keelson backup monday.db", "keelson verify --store monday.db"],
  async run(cli, [file]) {
    await (await cli.read()).backup(file);
    const { size: bytes } = await stat(file);
    cli.output.result({ path: resolve(file), bytes }, [`Copied ${cli.storeName} to ${file}: ${count(bytes, "byte")}.`]);
    return EXIT.ok;
  },
};
