import { Command, CommanderError } from "commander";
import { packageVersion } from "../kernel/version.ts";
import { describeError, KeelsonError } from "../log/errors.ts";
import { Cli } from "./cli.ts";
import { placeOf, reportFailure } from "./failure.ts";
import { flush, Output } from "./output.ts";
import { indented } from "./text.ts";
import { EXIT, usageError, type Verb } from "./verb.ts";
import { VERBS } from "./verbs.ts";

const ABOUT = "Runs agents, workflows, graphs and flows so that a crash repeats no write.";
const FIRST_STEPS = ["keelson demo", `keelson run agent.toml --input '"Sort the inbox"'`, "keelson inbox"];
const EXIT_CODES = `
Exit codes: 0 completed or passed, 1 failed or invalid, 2 verdict unknown, 3 parked,
64 usage, 70 refusal or infrastructure, 130 interrupted.`;

/** Gives this process to one command line, and resolves to its exit code with all output written. */
export async function main(argv: string[]): Promise<number> {
  // A reader that has gone away, as `head` does, must not stop a run halfway. Any other lost output is a failure.
  let lostOutput: Error | undefined;
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") lostOutput = error;
  });
  process.stderr.on("error", () => {});
  const isJson = argv.includes("--json");
  // What a user's module logs must not get into the JSON.
  if (isJson) globalThis.console = new console.Console(process.stderr);
  // Node's own exit code would say that the run failed. It has only lost its process.
  process.once("uncaughtException", (error) => process.exit(reportFailure(new Output(isJson), uncaught(error))));
  let code = await runCommand(argv);
  await flush(process.stdout);
  if (lostOutput) code = reportFailure(new Output(false), outputLost(lostOutput));
  await flush(process.stderr);
  return code;
}

/** Runs one command line and resolves to its exit code. It leaves the process as it found it. */
export function runCommand(argv: string[]): Promise<number> {
  return dispatch(argv).catch((error) => reportFailure(new Output(argv.includes("--json")), error));
}

function uncaught(cause: unknown): KeelsonError {
  return new KeelsonError("uncaught_error", {
    message: [`Nothing caught this error: ${describeError(cause)}`, placeOf(cause) ?? []].flat().join("\n"),
    hint: "Look for a promise that is not awaited. Runs keep what they have recorded: see keelson list.",
    cause,
  });
}

function outputLost(cause: Error): KeelsonError {
  return new KeelsonError("output_lost", {
    message: `Standard output could not be written, so it is incomplete: ${cause.message}`,
    hint: "Free some disk space, or send it elsewhere. What the store has recorded is safe.",
  });
}

async function dispatch(argv: string[]): Promise<number> {
  const program = createProgram();
  let code: number = EXIT.ok;
  for (const { name, group, summary, load } of VERBS) {
    const command = program.command(name).description(summary).helpGroup(`${group}:`);
    // Only a verb that is named gets loaded, which keeps start-up quick.
    if (!argv.includes(name)) continue;
    const verb = await load();
    declare(command, verb).action(async () => {
      const cli = new Cli(program.opts());
      code = await cli.perform(() => verb.run(cli, command.processedArgs as never, command.opts() as never));
    });
  }
  try {
    await program.parseAsync(argv.length > 0 ? argv : ["--help"], { from: "user" });
    return code;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0) return EXIT.ok;
    if (error.code === "commander.help") return EXIT.usage;
    const verb = VERBS.find(({ name }) => name === program.args[0])?.name;
    throw usageError(error.message.replace(/^error: /, ""), `See: keelson ${verb ? `${verb} ` : ""}--help`);
  }
}

function createProgram(): Command {
  return new Command("keelson")
    .description(ABOUT)
    .version(packageVersion())
    .option("--store <store>", "a SQLite file or a postgres:// URL (default: $KEELSON_STORE, else ./keelson.db)")
    .option("--codec <module>", "a module that exports the store's codec (default: $KEELSON_CODEC)")
    .option("--json", "print the result as JSON")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => {} })
    .addHelpText("after", `${examples(FIRST_STEPS)}\n${EXIT_CODES}`)
    .exitOverride();
}

function declare(command: Command, verb: Verb): Command {
  for (const [syntax, help] of Object.entries(verb.arguments ?? {})) command.argument(syntax, help);
  for (const option of verb.options ?? []) command.addOption(option);
  return command.addHelpText("after", examples(verb.examples));
}

function examples(lines: string[]): string {
  return ["\nExamples:", ...indented(lines.join("\n"))].join("\n");
}
