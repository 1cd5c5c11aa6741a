import { resolve } from "node:path";
import type { Engine } from "../engine/engine.ts";
import type { OpenOptions } from "../engine/open.ts";
import { deferred } from "../kernel/deferred.ts";
import { describeError } from "../log/errors.ts";
import { Output } from "./output.ts";
import { shellWord } from "./text.ts";
import { EXIT, usageError } from "./verb.ts";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const URL_FORM = /^\w{2,}:\/\//;

interface GlobalFlags {
  store?: string;
  codec?: string;
  json?: boolean;
}

/** What one command works with: its output, its store, and whatever it must close at the end. */
export class Cli {
  readonly output: Output;
  /** A path or a URL, which may hold a password. */
  readonly store: string;
  readonly #flags: GlobalFlags;
  readonly #stop = new AbortController();
  readonly #cleanups: (() => unknown)[] = [];
  #catchesStop = false;
  /** Every engine of one command reads the same store, so a codec that one was given serves the next. */
  #codec: OpenOptions["codec"];

  constructor(flags: GlobalFlags) {
    if (flags.store === "") throw usageError("--store is empty.", "Give a file or a postgres:// URL, or leave it out.");
    this.output = new Output(flags.json === true);
    this.#flags = flags;
    this.store = flags.store ?? (process.env.KEELSON_STORE || "keelson.db");
  }

  /** Aborts on Ctrl-C or SIGTERM. A verb that asks for it must then return by itself; any other is cut short. */
  stopSignal(): AbortSignal {
    this.#catchesStop = true;
    return this.#stop.signal;
  }

  /** For a verb that runs until it is stopped. */
  async untilStopped(): Promise<void> {
    const signal = this.stopSignal();
    if (!signal.aborted) await new Promise((done) => signal.addEventListener("abort", done));
  }

  /** Runs when the verb is over, latest first. */
  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  /** An engine that is closed when the verb is over. By default it drives only the runs that it is told to. */
  async open(options: Partial<OpenOptions> = {}): Promise<Engine> {
    const { open } = await import("../engine/open.ts");
    this.#codec = options.codec ?? (await this.codec());
    const engine = await open({
      store: this.store,
      recover: "started",
      leaseMs: leaseFromEnvironment(),
      onError: (error) => this.output.note({ text: `warning: ${describeError(error)}`, tone: "yellow" }),
      ...options,
      codec: this.#codec,
    });
    this.defer(() => engine.close());
    return engine;
  }

  /** From a loaded module, else `--codec`, else KEELSON_CODEC, else KEELSON_KEYS. */
  async codec(): Promise<OpenOptions["codec"]> {
    this.#codec ??= await loadCodec(this.#flags.codec ?? process.env.KEELSON_CODEC);
    return this.#codec;
  }

  /** An engine that drives nothing, on a store that exists. */
  read(options: Partial<OpenOptions> = {}): Promise<Engine> {
    return this.open({ recover: false, create: false, ...options });
  }

  /** The store as it may be shown. */
  get storeName(): string {
    return URL_FORM.test(this.store) ? withoutPassword(this.store) : resolve(this.store);
  }

  /** The flags that lead another process to the same store. */
  storeFlags(): string[] {
    const { store, codec } = this.#flags;
    return [...(store ? ["--store", store] : []), ...(codec ? ["--codec", codec] : [])];
  }

  /** A command line for the same store, ready to paste. */
  command(...words: string[]): string {
    const shared = this.storeFlags().map(withoutPassword);
    const end = words.includes("--") ? words.indexOf("--") : words.length;
    return [...programWords(), ...words.toSpliced(end, 0, ...shared)].map(shellWord).join(" ");
  }

  /** The same, for arguments that users chose and that may look like flags. */
  commandOn(verb: string, args: string[], ...flags: string[]): string {
    const looksLikeFlag = args.some((arg) => arg.startsWith("-"));
    return looksLikeFlag ? this.command(verb, ...flags, "--", ...args) : this.command(verb, ...args, ...flags);
  }

  /** Runs a verb and cleans up after it. A second stop signal ends the process at once, which a run survives. */
  async perform(verb: () => Promise<number>): Promise<number> {
    const cutShort = deferred<number>();
    const onSignal = (): void => {
      if (this.#stop.signal.aborted) process.exit(EXIT.interrupted);
      this.#stop.abort();
      if (!this.#catchesStop) cutShort.resolve(EXIT.interrupted);
    };
    for (const name of STOP_SIGNALS) process.on(name, onSignal);
    try {
      return await Promise.race([verb(), cutShort.promise]);
    } finally {
      for (const cleanup of this.#cleanups.toReversed()) {
        await Promise.resolve()
          .then(cleanup)
          .catch((error) => this.output.note(`warning: ${describeError(error)}`));
      }
      for (const name of STOP_SIGNALS) process.off(name, onSignal);
    }
  }
}

/** Whoever starts the command through npx may have no `keelson` on their PATH. */
function programWords(): string[] {
  const { npm_lifecycle_event: event, npm_lifecycle_script: script = "" } = process.env;
  return event === "npx" && /^["']?keelson\b/.test(script) ? ["npx", "keelson"] : ["keelson"];
}

function withoutPassword(store: string): string {
  if (!URL_FORM.test(store)) return store;
  return store.replace(/^([^/]*\/\/[^:@/]*):.*@/, "$1@").replace(/([?&])(ssl)?password=[^&]*&?/g, "$1");
}

function leaseFromEnvironment(): number | undefined {
  const given = process.env.KEELSON_LEASE_MS;
  if (!given) return undefined;
  if (/^[1-9]\d{0,8}$/.test(given)) return Number(given);
  throw usageError(`KEELSON_LEASE_MS is "${given}".`, "Set it to a whole number of milliseconds, or unset it.");
}

async function loadCodec(path: string | undefined): Promise<OpenOptions["codec"]> {
  const keys = process.env.KEELSON_KEYS;
  if (!path) return keys ? (await import("../store/aes-gcm.ts")).aesGcm(keys.split(",")) : undefined;
  const { codec } = await (await import("./load/module.ts")).importModule(path);
  if (codec) return codec as OpenOptions["codec"];
  throw usageError(`${path} exports no codec.`, "Give a module that has: export const codec = aesGcm(keys)");
}
