import { existsSync } from "node:fs";
import { type Clock, systemClock } from "../kernel/clock.ts";
import type { Definition } from "../kernel/definition.ts";
import { Kernel } from "../kernel/kernel.ts";
import { checkQueue, type Queue } from "../kernel/queues.ts";
import { type RandomSource, systemRandom } from "../kernel/random.ts";
import { environmentSecrets, type SecretSource } from "../kernel/secrets.ts";
import { checkSupervision, type Interceptor, type Supervision } from "../kernel/services.ts";
import { describeError, KeelsonError } from "../log/errors.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import { type Codec, withCodec } from "../store/codec.ts";
import { withLargeValues } from "../store/large-values.ts";
import { openSqliteStore } from "../store/sqlite/store.ts";
import type { Store } from "../store/store.ts";
import { expectDefinition } from "../workflow/context.ts";
import { Engine } from "./engine.ts";
import { checkSchedules, type Schedule, Scheduler } from "./schedules.ts";
import { vocabularyOf } from "./vocabularies.ts";

export interface OpenOptions {
  /** A SQLite file, a postgres:// URL, or a store that stays yours to close. Default: KEELSON_STORE, else keelson.db. */
  store?: string | Store;
  /** What this engine can run, and recovers. */
  definitions?: readonly Definition[];
  /** `true`, the default, drives every run of its definitions; "started" only those it starts or moves; `false` none. */
  recover?: boolean | "started";
  /** With `false`, a store that does not exist yet is an error. */
  create?: boolean;
  queues?: Readonly<Record<string, Queue>>;
  schedules?: readonly Schedule[];
  /** Default: the environment variables KEELSON_SECRET_NAME. */
  secrets?: SecretSource;
  /** Encodes users' data on its way into the store, such as `aesGcm(keys)`. */
  codec?: Codec;
  /** Asks a person before each write, or before every call. */
  supervise?: Supervision;
  /** How many runs execute here at once. Default: 1,000. */
  concurrency?: number;
  /** How long a silent owner keeps its runs. Default: 15,000. */
  leaseMs?: number;
  clock?: Clock;
  random?: RandomSource;
  /** @internal */
  intercept?: Interceptor;
  /** Hears of failures that no caller is waiting for. Default: a process warning. */
  onError?(error: unknown): void;
}

const OPTIONS = [
  ...["store", "definitions", "recover", "create", "queues", "schedules", "secrets", "codec", "supervise"],
  ...["concurrency", "leaseMs", "clock", "random", "onError", "intercept"],
];

/**
 * Opens a store and carries on the unfinished runs of the given definitions.
 *
 * @example
 * const engine = await open({ store: "runs.db", definitions: [dispute] });
 */
export async function open(options: OpenOptions = {}): Promise<Engine> {
  checkOptions(options);
  const { store: given = process.env.KEELSON_STORE || "keelson.db", recover = true, clock = systemClock } = options;
  const store = typeof given === "string" ? await openStore(given, clock, options.create ?? true) : given;
  const closeStore = async (): Promise<void> => (store === given ? undefined : store.close());
  try {
    const schedules = options.schedules ?? [];
    const kernel = new Kernel({
      store: withLargeValues(await withCodec(store, options.codec)),
      clock,
      random: options.random ?? systemRandom,
      secrets: options.secrets ?? environmentSecrets,
      definitions: [...(options.definitions ?? []), ...schedules.map(({ definition }) => definition)],
      queues: options.queues ?? {},
      leaseMs: options.leaseMs ?? 15_000,
      concurrency: options.concurrency ?? 1000,
      supervise: options.supervise,
      intercept: options.intercept,
      recover,
      vocabularyOf,
      report: options.onError ?? warnOnce(),
    });
    const scheduler = new Scheduler(kernel, recover === true ? schedules : []);
    const engine = new Engine(kernel, { bareStore: store, scheduler, closeStore });
    const beginning = scheduler.begin().then(() => kernel.begin((key) => scheduler.offer(key)));
    await beginning.catch(async (error) => {
      await engine.close({ graceMs: 0 });
      throw error;
    });
    return engine;
  } catch (error) {
    await closeStore();
    throw error;
  }
}

export function isPostgresUrl(location: string): boolean {
  return /^postgres(ql)?:\/\//i.test(location);
}

export async function openStore(location: string, clock: Clock, create: boolean): Promise<Store> {
  if (isPostgresUrl(location)) {
    return (await import("../store/postgres/index.ts")).openPostgresStore(location, { migrate: create });
  }
  if (/postgres(ql)?:\/|(^|\s)(host|dbname|password)=/i.test(location)) {
    throw new KeelsonError("invalid_store", {
      message:
        "The store looks like a PostgreSQL address, but does not begin with postgres://. It is not shown, as it may hold a password.",
      hint: "Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with no quotes or spaces.",
    });
  }
  if (location === "" || /^\w{2,}:\/\//.test(location)) {
    throw new KeelsonError("invalid_store", {
      message: location ? `Keelson has no store for ${location.split(":")[0]}:// URLs.` : "The store's name is empty.",
      hint: "Give the path of a SQLite file, or a postgres:// URL.",
    });
  }
  if (create || existsSync(location)) return openSqliteStore(location, () => clock.now());
  throw new KeelsonError("store_missing", {
    message: `There is no store at ${location}.`,
    hint: "Name the store with --store or KEELSON_STORE, or start a run to create it.",
  });
}

function checkOptions(options: OpenOptions): void {
  refuseUnknownKeys("invalid_option", "The argument of open()", options, OPTIONS);
  for (const definition of options.definitions ?? []) expectDefinition(definition);
  for (const [name, queue] of Object.entries(options.queues ?? {})) checkQueue(name, queue);
  checkSchedules(options.schedules ?? []);
  checkSupervision(options.supervise);
  for (const name of ["concurrency", "leaseMs"] as const) {
    const value = options[name] ?? 1;
    if (Number.isSafeInteger(value) && value >= 1) continue;
    throw new KeelsonError("invalid_option", {
      message: `${name} cannot be ${JSON.stringify(value)}.`,
      hint: "Give a whole number of 1 or more.",
    });
  }
}

/** A store that is down fails every scan in the same way, and saying so once is enough. */
function warnOnce(): (error: unknown) => void {
  let last: string | undefined;
  return (error) => {
    const message = describeError(error);
    if (message !== last) process.emitWarning(message, "KeelsonWarning");
    last = message;
  };
}
