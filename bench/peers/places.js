// Where an engine keeps its runs. Each measurement gets an empty place, with any server already up.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { freePort, query } from "../../test/support/postgres-server.js";

function folderBytes(dir) {
  const files = readdirSync(dir, { recursive: true }).map((name) =>
    statSync(join(dir, name), { throwIfNoEntry: false }),
  );
  return files.reduce((bytes, file) => bytes + (file?.isFile() ? file.size : 0), 0);
}

export function inFolder(dir) {
  return { address: { dir }, bytes: () => folderBytes(dir) };
}

/** A database of its own, on the one server that all PostgreSQL engines share. */
export async function inPostgres(dir, session) {
  const server = await session.postgres();
  await query(server.url, "CREATE DATABASE measured");
  const url = server.url.replace(/postgres$/, "measured");
  const [{ version, fsync, sync }] = await query(
    url,
    `SELECT split_part(current_setting('server_version'), ' ', 1) AS version, current_setting('fsync') AS fsync,
       current_setting('synchronous_commit') AS sync`,
  );
  // Tables, indexes and TOAST. The server's write-ahead log is recycled, and is not counted.
  const size = "SELECT sum(pg_total_relation_size(relid)) AS bytes FROM pg_stat_user_tables";
  return {
    address: { dir, url },
    durability: `PostgreSQL ${version}, fsync=${fsync}, synchronous_commit=${sync}`,
    bytes: async () => Number((await query(url, size))[0].bytes),
    close: () => query(server.url, "DROP DATABASE measured WITH (FORCE)"),
  };
}

export async function inRestate(dir) {
  const ports = {};
  for (const name of ["node", "admin", "ingress", "service"]) ports[name] = await freePort();
  const settings = [
    `base-dir = ${JSON.stringify(join(dir, "restate"))}`,
    ...["disable-telemetry = true", 'node-name = "peers"', 'log-filter = "error,octocrab=off"', 'listen-mode = "tcp"'],
    ...['bind-ip = "127.0.0.1"', 'advertised-host = "127.0.0.1"', `bind-port = ${ports.node}`],
    ...["admin", "ingress"].map((name) => `${name}.bind-address = "127.0.0.1:${ports[name]}"`),
  ];
  writeFileSync(join(dir, "restate.toml"), settings.join("\n"));
  const program = fileURLToPath(
    import.meta.resolve(`@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`),
  );
  const flags = ["--config-file", "restate.toml", "--no-logo"];
  // Without the second, its object store client may look for a cloud's metadata service.
  const options = { cwd: dir, env: { ...process.env, DO_NOT_TRACK: "1", AWS_EC2_METADATA_DISABLED: "true" } };
  const configuration = execFileSync(program, [...flags, "--dump-config"], { ...options, encoding: "utf8" });
  const server = spawn(program, flags, { ...options, stdio: ["ignore", "ignore", "inherit"] });
  const exited = once(server, "exit");
  const kill = () => server.kill("SIGKILL");
  process.once("exit", kill);
  while (!(await fetch(`http://127.0.0.1:${ports.admin}/health`).catch(() => undefined))?.ok) {
    if (server.exitCode !== null) throw new Error("The Restate server did not start.");
    await delay(50);
  }
  // It is healthy before its partitions have leaders, and it writes its files after it has answered.
  const settle = () => delay(3000);
  await settle();
  return {
    address: { dir, ports },
    durability: `one node, log server ${/\[log-server][^[]*?(rocksdb-disable-wal-fsync = \w+)/.exec(configuration)[1]}`,
    bytes: () => settle().then(() => folderBytes(dir)),
    async close() {
      process.off("exit", kill);
      kill();
      await exited;
    },
  };
}
