import { Option } from "commander";
import { toMs } from "../../kernel/duration.ts";
import { type ServeOptions, serve } from "../../server/serve.ts";
import { LOAD_OPTIONS, loadFiles } from "../load/files.ts";
import { EXIT, keyValues, repeatable, usageError, type Verb, wholeNumber } from "../verb.ts";

interface Flags {
  port?: number;
  bind?: string;
  authToken?: string;
  user?: string[];
  serverName?: string[];
  allowOrigin?: string[];
  basePath?: string;
  maxBody?: number;
  webhook?: string;
  publicUrl?: string;
  grace: string;
}

export const verb: Verb<[string[]], Flags> = {
  arguments: { "[files...]": "modules, agent files, graphs or flows that this server starts and carries on" },
  options: [
    wholeNumber("--port <port>", "0 takes any that is free (default: 4400)"),
    new Option("--bind <address>", "any but loopback needs a token (default: 127.0.0.1)"),
    new Option("--auth-token <variable>", "the environment variable with the bearer token (default: KEELSON_TOKEN)"),
    repeatable("--user <name=variable>", "a person with a token of their own, recorded with their answers"),
    repeatable("--server-name <name>", "a name that the server is reached by"),
    repeatable("--allow-origin <origin>", "another site whose pages may call the API"),
    new Option("--base-path <path>", "serve everything below this path"),
    wholeNumber("--max-body <bytes>", "the largest request body (default: 4194304)"),
    new Option("--webhook <url>", "called when a run needs a person; signed with KEELSON_WEBHOOK_SECRET"),
    new Option("--public-url <url>", "where people reach the inspector, for links in webhooks"),
    new Option("--grace <duration>", "how long calls in flight may take to finish on SIGTERM").default("25s"),
    ...LOAD_OPTIONS,
  ],
  examples: [
    "keelson serve",
    "keelson serve app.ts triage.toml --port 8080",
    "keelson serve app.ts --bind 0.0.0.0 --server-name runs.example.com --user ops=OPS_TOKEN",
  ],
  async run(cli, [files], flags) {
    const graceMs = toMs(flags.grace);
    const options = serveOptions(flags);
    const stopped = cli.untilStopped();
    const { definitions, settings } = await loadFiles(cli, files, flags, "run");
    const engine = await cli.open({ definitions, ...settings, recover: true });
    const { url, close } = await serve(engine, options);
    const names = engine.definitions().map(({ name }) => name);
    cli.output.result({ url, store: cli.storeName, pid: process.pid, definitions: names }, [
      `Inspector  ${url}/`,
      `API        ${url}/v1/openapi.json`,
      `Store      ${cli.storeName}`,
      `Runs       ${names.join(", ") || "nothing: answers are stored for a process that has the definitions"}`,
    ]);
    await stopped;
    await close();
    await engine.close({ graceMs });
    return EXIT.ok;
  },
};

function serveOptions(flags: Flags): ServeOptions {
  const { port, bind, basePath, webhook, publicUrl } = flags;
  return {
    ...{ port, bind, basePath, origins: flags.allowOrigin, maxBodyBytes: flags.maxBody },
    hosts: [...(flags.serverName ?? []), ...(publicUrl === undefined ? [] : [publicUrl])],
    token: tokens(flags),
    webhook:
      webhook === undefined
        ? undefined
        : { url: webhook, secret: variable("KEELSON_WEBHOOK_SECRET", "--webhook"), inspectorUrl: publicUrl },
  };
}

/** Secrets come from the environment, since a command line is open to every user of the machine. */
function tokens({ authToken, user }: Flags): ServeOptions["token"] {
  if (user === undefined)
    return authToken === undefined ? process.env.KEELSON_TOKEN : variable(authToken, "--auth-token");
  if (authToken !== undefined)
    throw usageError("--user and --auth-token exclude each other.", "Give every caller a --user.");
  const people = Object.entries(keyValues("--user", user));
  return Object.fromEntries(people.map(([name, holder]) => [name, variable(holder, `--user ${name}`)]));
}

function variable(name: string, flag: string): string {
  const value = process.env[name];
  if (value) return value;
  // What was given may be the secret itself, so only what looks like a variable's name is repeated.
  const subject = /^[A-Z][A-Z_]*\d?$/.test(name)
    ? `the environment variable ${name}`
    : "the environment variable it names";
  throw usageError(`${flag} needs ${subject}, which is not set.`, "Put the secret in that variable.");
}
