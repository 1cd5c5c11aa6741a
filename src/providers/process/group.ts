import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { pidScope, processState } from "../../kernel/owner.ts";

/** A child that leads its own process group. A pid can be reused; a pid with its scope and start time cannot. */
export type Group = { scope: string; pid: number; startedAt: string; killGraceMs: number };

export async function identify(pid: number, killGraceMs: number): Promise<Group | undefined> {
  const startedAt = await startTime(pid).catch(() => undefined);
  return startedAt ? { scope: pidScope(), pid, startedAt, killGraceMs } : undefined;
}

async function startTime(pid: number): Promise<string | undefined> {
  if (process.platform === "linux") return processState(pid)?.startedAt;
  return (await promisify(execFile)("ps", ["-o", "lstart=", "-p", String(pid)])).stdout.trim();
}

/** Stops a child that an earlier segment left running on this host. */
export async function stopOrphan(orphan: Group): Promise<void> {
  const now = await identify(orphan.pid, orphan.killGraceMs);
  if (now?.scope === orphan.scope && now.startedAt === orphan.startedAt)
    await stopGroup(orphan.pid, orphan.killGraceMs);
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
