// Keelson beside its peers, back to back, as a Markdown table.
// npm run bench -- [--quick] [--engines keelson,dbos] [--rows sequential,restart] [--dir FOLDER]
import { chmodSync, mkdirSync, mkdtempSync, rmSync, statfsSync } from "node:fs";
import { cpus, loadavg } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { durability, FULL, QUICK } from "./measures.js";
import { isOffline, restartOffline } from "./offline.js";
import { rowsFor } from "./rows.js";
import { ENGINES, Session } from "./session.js";

const TMPFS = 0x01021994;

const { values: flags } = parseArgs({
  options: {
    quick: { type: "boolean" },
    engines: { type: "string" },
    rows: { type: "string" },
    dir: { type: "string", default: fileURLToPath(new URL("../../.bench", import.meta.url)) },
  },
});

function refuse(message) {
  console.error(message);
  process.exit(64);
}

function choose(all, list) {
  return (list?.split(",") ?? Object.keys(all)).map((name) =>
    Object.hasOwn(all, name)
      ? { name, ...all[name] }
      : refuse(`"${name}" is not one of: ${Object.keys(all).join(", ")}`),
  );
}

function printTable(head, lines) {
  const rows = [head, head.map(() => "---"), ...lines];
  const widths = head.map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  for (const row of rows) console.log(`| ${row.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`);
  console.log();
}

function verdicts({ row, figures }) {
  const isRival = (name) => !name.startsWith("keelson") && !(ENGINES[name].mostSteps < row.recorded);
  const peers = [...figures].filter(([name]) => isRival(name)).map(([, figure]) => figure);
  const found = [];
  if (figures.has("keelson") && (peers.length > 0 || !row.needsPeers))
    found.push(row.judge(figures.get("keelson"), peers));
  if (row.timesDbos && figures.has("keelson-postgres") && figures.has("dbos")) {
    const ratio = figures.get("keelson-postgres") / figures.get("dbos");
    found.push({
      goal: `on PostgreSQL, ${row.timesDbos}x DBOS`,
      result: `${ratio.toFixed(2)}x`,
      met: ratio >= row.timesDbos,
    });
  }
  return found.map(({ goal, result, met }) => [row.title, goal, result, met ? "met" : "missed"]);
}

if (!isOffline()) {
  restartOffline();
  console.error("SKIPPING Restate, whose server would go online: `unshare` and `ip` could not isolate the network.");
}
const sizes = flags.quick ? QUICK : FULL;
const engines = choose(ENGINES, flags.engines).filter(({ name }) => name !== "restate" || isOffline());
const rows = choose(rowsFor(sizes), flags.rows);
mkdirSync(flags.dir, { recursive: true });
if (statfsSync(flags.dir).type === TMPFS) refuse(`${flags.dir} is in memory, where a sync costs nothing. Give --dir.`);
const folder = mkdtempSync(join(flags.dir, "peers-"));
// Under root, PostgreSQL runs as another user, who must reach its data.
chmodSync(folder, 0o755);
const session = new Session(folder);
console.log(
  `Node ${process.version}, ${cpus().length} x ${cpus()[0].model}, load ${loadavg()[0]}, data in ${flags.dir}\n`,
);
try {
  const settings = [];
  for (const engine of engines) settings.push([engine.title, await durability(session, engine)]);
  printTable(["Engine", "Durability"], settings);
  const results = [];
  for (const row of rows) {
    const figures = new Map();
    for (const engine of engines.filter(({ name }) => !row.alone || name === "keelson")) {
      figures.set(engine.name, await row.measure(session, engine, sizes));
      console.error(`${row.title}: ${engine.title} ${row.show(figures.get(engine.name))}`);
    }
    results.push({ row, figures });
  }
  const cells = ({ row, figures }) => engines.map(({ name }) => (figures.has(name) ? row.show(figures.get(name)) : ""));
  printTable(
    ["Work", ...engines.map(({ title }) => title)],
    results.map((result) => [result.row.title, ...cells(result)]),
  );
  printTable(["Work", "Keelson's target", "Measured", ""], results.flatMap(verdicts));
  for (const { note } of rows) if (note) console.log(note);
} finally {
  await session.close();
  rmSync(folder, { recursive: true, force: true });
}
