// Restate's server asks GitHub for its latest release at every start, and no setting stops that. So the benchmark runs
// in a network namespace that has nothing but loopback.
import { spawnSync } from "node:child_process";
import { networkInterfaces } from "node:os";

export function isOffline() {
  return Object.values(networkInterfaces()).every((addresses) => addresses.every(({ internal }) => internal));
}

/** Runs this program again in such a namespace and exits with it. Returns if this system cannot make one. */
export function restartOffline() {
  const asUser = process.getuid() === 0 ? [] : ["--map-current-user", "--keep-caps"];
  const inside = (command, stdio) =>
    spawnSync("unshare", ["--net", ...asUser, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", ...command], {
      stdio,
    });
  if (inside(["true"], "ignore").status === 0) process.exit(inside(process.argv, "inherit").status ?? 1);
}
