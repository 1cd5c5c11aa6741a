import { userInfo } from "node:os";
import { Option } from "commander";
import type { Segment } from "../kernel/run-view.ts";

export type SegmentFlags = Pick<Segment, "supervise" | "stopAt" | "stopAfter">;

export const SEGMENT_OPTIONS = [
  new Option("--supervise <calls>", "ask a person before these calls").choices(["mutating", "all"]),
  new Option("--stop-at <step>", "flows: pause before this step"),
  new Option("--stop-after <step>", "flows: pause after this step"),
];

/** Only the segment's own choices, out of all a verb's flags. */
export function segmentOf({ supervise, stopAt, stopAfter }: SegmentFlags): SegmentFlags {
  return { supervise, stopAt, stopAfter };
}

export function segmentWords({ supervise, stopAt, stopAfter }: SegmentFlags): string[] {
  const flags = { "--supervise": supervise, "--stop-at": stopAt, "--stop-after": stopAfter };
  return Object.entries(flags).flatMap(([flag, value]) => (value === undefined ? [] : [flag, value]));
}

export const ACTOR_OPTION = new Option("--actor <name>", "who is recorded as deciding (default: your user name)");

export function actorOf({ actor }: { actor?: string }): string | undefined {
  try {
    return actor ?? userInfo().username;
  } catch {
    // A container may run as a user that has no name.
    return undefined;
  }
}
