// Plain JavaScript, because the chaos run and the benchmark use it without a test runner.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import pg from "pg";

const DEBIAN = "/usr/lib/postgresql";

/** The folder that holds initdb, or undefined. Debian keeps it off the PATH. */
export function findPostgres() {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [...process.env.PATH.split(delimiter), ...debian.map((version) => join(DEBIAN, version, "bin"))];
  return folders.find((folder) => existsSync(join(folder, "initdb")));
}

export async function query(url, text, values) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** A throwaway server on loopback, with PostgreSQL's defaults (sync on) but for `settings`. */
export async function startPostgres({ parent = tmpdir(), settings = {} } = {}) {
  const bin = findPostgres();
  if (!bin) throw new Error("PostgreSQL is not installed: there is no initdb on the PATH.");
  const data = mkdtempSync(join(parent, "keelson-postgres-"));
  const as = { cwd: data, ...serverUser() };
  if (as.uid) chownSync(data, as.uid, as.gid);
  const init = ["-D", ".", "-U", "keelson", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"];
  execFileSync(join(bin, "initdb"), init, { ...as, stdio: "pipe" });
  const port = await freePort();
  const url = `postgres://keelson@127.0.0.1:${port}/postgres`;
  const flags = Object.entries(settings).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
  let server;
  let exited;

  const start = async () => {
    const args = ["-D", ".", "-h", "127.0.0.1", "-p", String(port), "-k", "", ...flags];
    server = spawn(join(bin, "postgres"), args, { ...as, stdio: ["ignore", "ignore", "pipe"] });
    exited = once(server, "exit");
    let log = "";
    server.stderr.on("data", (chunk) => {
      log = (log + chunk).slice(-2000);
    });
    while (!(await query(url, "SELECT 1").catch(() => false))) {
      if (server.exitCode !== null) throw new Error(`PostgreSQL did not start:\n${log}`);
      await delay(25);
    }
  };
  const crash = () => server.kill("SIGQUIT");
  const halt = async () => {
    crash();
    await exited;
  };

  process.once("exit", crash);
  await start();
  return {
    url,
    port,
    /** Stops it without a checkpoint, as a crash would, and starts it again. */
    async restart(downMs = 0) {
      await halt();
      await delay(downMs);
      await start();
    },
    async stop() {
      process.off("exit", crash);
      await halt();
      rmSync(data, { recursive: true, force: true });
    },
  };
}

/** PostgreSQL refuses to run as root. */
function serverUser() {
  if (process.getuid() !== 0) return {};
  const id = (flag) => Number(execFileSync("id", [flag, "postgres"]));
  return { uid: id("-u"), gid: id("-g") };
}

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}
