import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

/** A child that leads its own process group. A pid can be reused; a pid with its host and start time cannot. */
export type Group = { host: string; pid: number; startedAt: string; killGraceMs: number };

export async function identify(pid: number, killGraceMs: number): Promise<Group | undefined> {
  const startedAt = await startTime(pid).catch(() => undefined);
  return startedAt ? { host: hostname(), pid, startedAt, killGraceMs } : undefined;
}

async function startTime(pid: number): Promise<string | undefined> {
  if (process.platform !== "linux")
    return (await promisify(execFile)("ps", ["-o", "lstart=", "-p", String(pid)])).stdout.trim();
  const [stat, bootId] = await Promise.all([
    readFile(`/proc/${pid}/stat`, "utf8"),
    readFile("/proc/sys/kernel/random/boot_id", "utf8"),
  ]);
  // The command name comes first and may hold spaces and brackets; the start time is the 20th field after it.
  return `${bootId.trim()}:${stat.slice(stat.lastIndexOf(")") + 2).split(" ")[19]}`;
}

/** Stops a child that an earlier segment left running on this host. */
export async function stopOrphan(orphan: Group): Promise<void> {
  const now = await identify(orphan.pid, orphan.killGraceMs);
  if (now?.host === orphan.host && now.startedAt === orphan.startedAt) await stopGroup(orphan.pid, orphan.killGraceMs);
}

/** SIGTERM, then SIGKILL for whatever is left after the grace. */
export async function stopGroup(pid: number, killGraceMs: number): Promise<void> {
  const killAtMs = Date.now() + killGraceMs;
  let alive = signalGroup(pid, "SIGTERM");
  while (alive && Date.now() < killAtMs) {
    await sleep(20);
    alive = signalGroup(pid, 0);
  }
  if (alive) signalGroup(pid, "SIGKILL");
}

function signalGroup(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-pid, signal);
  } catch {
    return false;
  }
}
