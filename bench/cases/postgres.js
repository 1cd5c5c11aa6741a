// Write-class steps on a throwaway PostgreSQL with sync on, and DBOS on the same server.
import { chmodSync, existsSync } from "node:fs";
import { findPostgres } from "../../test/support/postgres-server.js";
import { FULL, median } from "../peers/measures.js";
import { rowsFor } from "../peers/rows.js";
import { ENGINES, Session } from "../peers/session.js";

const DBOS = `${import.meta.dirname}/../peers/node_modules/@dbos-inc/dbos-sdk`;
/** The two engines take turns, so that a slow minute of the machine falls on both. */
const PAIRS = 5;

export default async function postgres({ dir }) {
  if (!findPostgres()) {
    console.error("SKIPPING the PostgreSQL figures: there is no initdb.");
    return [];
  }
  const hasDbos = existsSync(DBOS);
  if (!hasDbos) console.error("SKIPPING the comparison with DBOS. To install it: npm --prefix bench/peers ci");
  // Under root, PostgreSQL runs as another user, who must reach its data.
  chmodSync(dir, 0o755);
  const session = new Session(dir);
  const { sequential, concurrent } = rowsFor(FULL);
  const figures = [];
  try {
    for (const { title, measure, timesDbos } of [sequential, concurrent]) {
      const name = `PostgreSQL: ${title.replace(" (steps/s)", "").toLowerCase()}`;
      const pairs = [];
      while (pairs.length < PAIRS) {
        const ours = await measure(session, ENGINES["keelson-postgres"], FULL);
        pairs.push({ ours, theirs: hasDbos && (await measure(session, ENGINES.dbos, FULL)) });
      }
      figures.push({ name, value: median(pairs.map(({ ours }) => ours)), unit: "steps/s" });
      if (!hasDbos) continue;
      const value = median(pairs.map(({ ours, theirs }) => ours / theirs));
      figures.push(
        { name: `${name}, DBOS`, value: median(pairs.map(({ theirs }) => theirs)), unit: "steps/s" },
        { name: `${name}, against DBOS`, value, unit: "x", target: `>= ${timesDbos}`, met: value >= timesDbos },
      );
    }
    return figures;
  } finally {
    await session.close();
  }
}
