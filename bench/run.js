// npm run bench -- [case…]. Each case runs in a process of its own, so that none warms or bloats another.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, statfsSync } from "node:fs";
import { availableParallelism, cpus, totalmem } from "node:os";
import { join, resolve } from "node:path";

const FILESYSTEMS = new Map([
  [0xef53, "ext4"],
  [0x58465342, "xfs"],
  [0x9123683e, "btrfs"],
  [0x2fc12fc1, "zfs"],
  [0x794c7630, "overlayfs"],
  [0x6969, "nfs"],
  [0x01021994, "tmpfs"],
  [0x858458f6, "ramfs"],
]);

const root = resolve(process.env.KEELSON_BENCH_DIR ?? join(import.meta.dirname, "../.bench"));
mkdirSync(root, { recursive: true });
const { type } = statfsSync(root);
const filesystem = FILESYSTEMS.get(type) ?? `type 0x${type.toString(16)}`;
if (filesystem === "tmpfs" || filesystem === "ramfs") {
  refuse(`${root} is on ${filesystem}, where a sync costs nothing. Set KEELSON_BENCH_DIR to a folder on a disk.`);
}

const known = readdirSync(join(import.meta.dirname, "cases")).map((file) => file.replace(/\.js$/, ""));
const chosen = process.argv.length > 2 ? process.argv.slice(2) : known;
for (const name of chosen)
  if (!known.includes(name)) refuse(`There is no case "${name}". The cases: ${known.join(", ")}.`);

const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(
  `Node ${process.version}, ${availableParallelism()} × ${cpus()[0].model}, ${memory}, filesystem ${filesystem}`,
);
for (const name of chosen) {
  console.log(`\n${name}`);
  const dir = mkdtempSync(join(root, `${name}-`));
  try {
    execFileSync(process.execPath, ["--expose-gc", join(import.meta.dirname, "case.js"), name, dir], {
      stdio: "inherit",
    });
  } catch {
    process.exitCode = 1;
  }
  rmSync(dir, { recursive: true, force: true });
}

function refuse(message) {
  console.error(message);
  process.exit(64);
}
