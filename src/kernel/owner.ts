import { randomUUID } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";

/** Names one engine in one process, with enough about the process to prove later that it has gone. */
export function newOwner(): string {
  return THIS_PROCESS + randomUUID();
}

/** True only with proof. An owner on another host, or in another container, is never provably dead. */
export function isProvablyDead(owner: string): boolean {
  const [scope, pid, startedAt] = owner.split("|");
  if (scope !== PID_SCOPE || owner.startsWith(THIS_PROCESS)) return false;
  const state = processState(Number(pid));
  // A different start time means that the id has been given to a new process.
  if (state) return state.isZombie || (startedAt !== "" && state.startedAt !== startedAt);
  try {
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

const BOOT = onLinux(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim());
const PID_SCOPE = [hostname(), BOOT, onLinux(() => readlinkSync("/proc/self/ns/pid"))].join(" ");
const THIS_PROCESS = [PID_SCOPE, process.pid, processState(process.pid)?.startedAt ?? "", ""].join("|");

/** Where a process id means the same process. */
export function pidScope(): string {
  return PID_SCOPE;
}

export function processState(pid: number): { isZombie: boolean; startedAt: string | undefined } | undefined {
  const stat = onLinux(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  // The command name comes before these fields and may itself hold spaces and brackets.
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields && { isZombie: fields[0] === "Z" || fields[0] === "X", startedAt: fields[19] };
}

function onLinux(read: () => string): string | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
