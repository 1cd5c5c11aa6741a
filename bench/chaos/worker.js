import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

const KEELSON = fileURLToPath(new URL("../../bin/keelson.js", import.meta.url));
const APP = fileURLToPath(new URL("app.js", import.meta.url));

/** A `keelson worker` process, replaced whenever it is killed. */
export class Worker {
  /** What a process said before it ended without being told to. */
  deaths = [];
  #env;
  #child;
  #exit;

  constructor(env) {
    this.#env = { ...process.env, ...env };
    process.once("exit", () => this.signal("SIGKILL"));
  }

  /** Resolves once it is taking runs. */
  async start() {
    const child = spawn(process.execPath, [KEELSON, "worker", APP, "--concurrency", "100"], { env: this.#env });
    let said = "";
    child.stderr.on("data", (text) => {
      said = (said + text).slice(-2000);
    });
    this.#child = child;
    this.#exit = once(child, "close").then(([code, signal]) => {
      if (code !== 0 && signal !== "SIGKILL") this.deaths.push(`exit ${code ?? signal}: ${said}`);
    });
    await Promise.race([once(child.stdout, "data"), this.#exit]);
  }

  signal(name) {
    this.#child?.kill(name);
  }

  async end(name) {
    this.signal(name);
    await this.#exit;
  }
}
