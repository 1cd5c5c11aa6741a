import { open } from "keelson";
import { crashTest as crashTestOn, memoryStore, testClock } from "keelson/testing";
import { expect, onTestFinished } from "vitest";
import { around, Mortal } from "../../src/testing/mortal.ts";

const postgres = process.env.KEELSON_TEST_STORE === "postgres" ? await import("./postgres.ts") : undefined;

/** An empty store whose leases follow the clock: PostgreSQL under KEELSON_TEST_STORE=postgres, else SQLite. */
function newStore(clock) {
  return postgres ? postgres.openTestPostgres(postgres.newPostgresStore().url, clock) : memoryStore(clock);
}

/**
 * One store and one clock for a test, and as many engines on them as it likes. All of it closes with the test.
 * `skip` makes the clock jump over sleeps by itself.
 */
export async function world({ skip = false } = {}) {
  const clock = testClock({ skip });
  const bare = await newStore(clock);
  const store = around(bare, (work) => clock.hold(work()));
  const processes = new Map();
  const errors = [];
  onTestFinished(async () => {
    for (const process of processes.values()) process.kill();
    await bare.close();
    expect(errors).toEqual([]);
  });
  return {
    clock,
    store,
    /** Opens an engine, as if in a process of its own. */
    async open(options = {}) {
      const process = new Mortal();
      const engine = await process.open({ store, clock, onError: (error) => errors.push(error), ...options });
      processes.set(engine, process);
      return engine;
    },
    /** As SIGKILL does: nothing more is stored or sent. It resolves once the engine's leases have lapsed. */
    async kill(engine) {
      processes.get(engine).kill();
      await clock.advance("15s");
    },
  };
}

/** An engine with the real clock on a store of its own, for tests that need no restart. */
export async function openEngine(options = {}) {
  const store = await newStore(options.clock ?? { now: Date.now });
  const engine = await open({ store, ...options });
  onTestFinished(() => engine.close({ graceMs: 0 }).then(() => store.close()));
  return engine;
}

/**
 * Each crash point costs a whole run of some 150 round trips. So PostgreSQL gets the first 20 points and every fifth
 * after them, or all with KEELSON_EVERY_CRASH=1. An odd stride meets the points both before and after a commit.
 */
const isForPostgres = (point) => point <= 20 || point % 5 === 0 || process.env.KEELSON_EVERY_CRASH === "1";

/** `crashTest` on the store under test. */
export function crashTest(definition, options = {}) {
  if (!postgres) return crashTestOn(definition, options);
  const { url } = postgres.newPostgresStore();
  let trialStore;
  let point = 0;
  let isOver = false;
  // A test that timed out must not go on in a schema that the next test has been given.
  onTestFinished(() => {
    isOver = true;
    return trialStore?.close();
  });
  const store = async (clock) => {
    if (isOver) throw new Error("The test is over.");
    if (!isForPostgres(point++)) return memoryStore(clock);
    trialStore = await postgres.openTestPostgres(url, clock);
    await trialStore.remove((await trialStore.runs({ limit: 100_000 })).map(({ id }) => id));
    // A trial has one process at a time. Listening would cost it a new connection, and a scan for each of its commits.
    return { ...trialStore, watch: () => () => {} };
  };
  return crashTestOn(definition, { store, ...options });
}

/** The events of a run's log. */
export async function eventsOf(run) {
  const events = [];
  for await (const { event } of run.events()) events.push(event);
  return events;
}

export async function kindsOf(run) {
  return (await eventsOf(run)).map((event) => event.kind ?? event.payload.type);
}

/** A promise that a test settles by hand. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}
