import { Option } from "commander";
import { toMs } from "../../kernel/duration.ts";
import { LOAD_OPTIONS, loadFiles } from "../load/files.ts";
import { count } from "../text.ts";
import { EXIT, type Verb, wholeNumber } from "../verb.ts";

interface Flags {
  concurrency?: number;
  grace: string;
}

export const verb: Verb<[string[]], Flags> = {
  arguments: { "<files...>": "modules, agent files, graphs or flows; the worker takes only their runs" },
  options: [
    wholeNumber("--concurrency <runs>", "how many runs execute here at once (default: 1000)"),
    new Option("--grace <duration>", "how long calls in flight may take to finish on SIGTERM").default("25s"),
    ...LOAD_OPTIONS,
  ],
  examples: [
    "keelson worker app.ts --store postgres://app@db/app",
    "keelson worker app.ts --concurrency 50 --grace 2m",
  ],
  async run(cli, [files], flags) {
    const graceMs = toMs(flags.grace);
    const stopped = cli.untilStopped();
    const { definitions, settings } = await loadFiles(cli, files, flags, "run");
    const engine = await cli.open({ definitions, ...settings, recover: true, concurrency: flags.concurrency });
    const names = engine.definitions().map(({ name }) => name);
    cli.output.result({ store: cli.storeName, pid: process.pid, definitions: names }, [
      `Working on ${cli.storeName} with ${count(names.length, "definition")}: ${names.join(", ")}`,
    ]);
    await stopped;
    cli.output.note(`Draining: calls in flight have ${flags.grace} to finish. A second signal stops at once.`);
    await engine.close({ graceMs });
    return EXIT.ok;
  },
};
