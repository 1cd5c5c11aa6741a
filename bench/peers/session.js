import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { startPostgres } from "../../test/support/postgres-server.js";
import { inFolder, inPostgres, inRestate } from "./places.js";

export const ENGINES = {
  keelson: { title: "Keelson", adapter: "keelson", place: inFolder },
  "keelson-postgres": { title: "Keelson (PostgreSQL)", adapter: "keelson", place: inPostgres },
  langgraph: { title: "LangGraph.js", adapter: "langgraph", place: inFolder },
  dbos: { title: "DBOS", adapter: "dbos", place: inPostgres },
  openworkflow: { title: "OpenWorkflow", adapter: "openworkflow", place: inFolder, mostSteps: 990, leaseMs: 30_000 },
  restate: { title: "Restate", adapter: "restate", place: inRestate },
};

const SUBJECT = fileURLToPath(new URL("subject.js", import.meta.url));
const QUIET = {
  DO_NOT_TRACK: "1",
  LANGSMITH_TRACING: "false",
  LANGCHAIN_TRACING_V2: "false",
  RESTATE_LOGGING: "ERROR",
};

/** A series of measurements, with all its data under `parent`. */
export class Session {
  #parent;
  #postgres;

  constructor(parent) {
    this.#parent = parent;
  }

  postgres() {
    this.#postgres ??= startPostgres({ parent: this.#parent });
    return this.#postgres;
  }

  /** Calls `work` with an empty place, and with a function that gives the engine a task there in a new process. */
  async use(engine, work) {
    const dir = mkdtempSync(join(this.#parent, `${engine.adapter}-`));
    const place = await engine.place(dir, this);
    try {
      return await work((task) => perform({ adapter: engine.adapter, place: place.address, ...task }), place);
    } finally {
      await place.close?.();
      rmSync(dir, { recursive: true, force: true });
    }
  }

  async close() {
    await (await this.#postgres)?.stop();
  }
}

async function perform(order) {
  const options = { env: { ...process.env, ...QUIET }, stdio: ["ignore", "ignore", "pipe", "pipe"], timeout: 600_000 };
  const child = spawn(process.execPath, [SUBJECT, JSON.stringify(order)], options);
  const [errors, report] = await Promise.all([text(child.stderr), text(child.stdio[3]), once(child, "exit")]);
  if (report === "") throw new Error(`${order.adapter} failed at the task "${order.task}":\n${errors}`);
  return JSON.parse(report);
}
