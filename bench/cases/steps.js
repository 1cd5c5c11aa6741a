// Write-class steps with full sync, beside what the disk and SQLite alone can do in the same process.
import { join } from "node:path";
import { open, workflow } from "keelson";
import { Database } from "../../dist/store/sqlite/database.js";

/** V8 needs several rounds to compile the engine, where SQLite alone needs none. The first round is shown apart. */
const WARM_UP_ROUNDS = 10;
const ROUNDS = 31;
const steps = workflow({
  name: "steps",
  async run(ctx, count) {
    for (let step = 0; step < count; step++) await ctx.step("write", () => step);
  },
});

async function perSecond(units, work) {
  const startedAt = performance.now();
  await work();
  return (units * 1000) / (performance.now() - startedAt);
}

/** Two rows of 300 bytes a commit: what a step must store at the least. */
function rawSqlite(path) {
  const database = new Database(path);
  database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  database.exec("CREATE TABLE log (run TEXT, position INTEGER, body TEXT, PRIMARY KEY (run, position))");
  let position = 0;
  const insert = () => database.run("INSERT INTO log VALUES ('run', ?, ?)", position++, "x".repeat(300));
  return (commits) => {
    for (let commit = 0; commit < commits; commit++) database.transaction(() => insert() + insert());
  };
}

export default async function measure({ dir }) {
  const engine = await open({ store: join(dir, "steps.db"), definitions: [steps] });
  const run = async (count) => (await engine.start(steps, count)).result();
  const raw = rawSqlite(join(dir, "raw.db"));
  const rounds = [];
  for (let round = 0; round < WARM_UP_ROUNDS + ROUNDS; round++) {
    rounds.push({
      raw: await perSecond(1000, () => raw(1000)),
      sequential: await perSecond(1000, () => run(1000)),
      concurrent: await perSecond(2000, () => Promise.all(Array.from({ length: 200 }, () => run(10)))),
    });
  }
  const median = (read) =>
    rounds
      .slice(WARM_UP_ROUNDS)
      .map(read)
      .sort((a, b) => a - b)[(ROUNDS - 1) / 2];

  let commits = 0;
  const { transaction } = Database.prototype;
  Database.prototype.transaction = function (work) {
    commits++;
    return transaction.call(this, work);
  };
  await run(1000);
  await engine.close();

  const share = median(({ sequential, raw }) => (100 * sequential) / raw);
  const gain = median(({ concurrent, sequential }) => concurrent / sequential);
  return [
    { name: "SQLite alone, two rows a commit", value: median(({ raw }) => raw), unit: "commits/s" },
    { name: "One run of 1,000 steps", value: median(({ sequential }) => sequential), unit: "steps/s" },
    { name: "  against SQLite alone", value: share, unit: "%", target: "≥ 60", met: share >= 60 },
    { name: "  commits", value: commits / 1000, unit: "a step", target: "about 1", met: commits < 1050 },
    { name: "200 runs of 10 steps at once", value: median(({ concurrent }) => concurrent), unit: "steps/s" },
    { name: "  against one run", value: gain, unit: "times", target: "≥ 5", met: gain >= 5 },
    { name: "First round in a process: one run", value: rounds[0].sequential, unit: "steps/s" },
    { name: "  200 runs", value: rounds[0].concurrent, unit: "steps/s" },
  ];
}
