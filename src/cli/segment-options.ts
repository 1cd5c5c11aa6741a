import { userInfo } from "node:os";
import { Option } from "commander";
import type { Segment } from "../kernel/run-view.ts";

export type SegmentFlags = Pick<Segment, "supervise" | "stopAt" | "stopAfter">;

export const SEGMENT_OPTIONS = [
  new Option("--supervise <calls>", "ask a person before these calls").choices(["mutating", "all"]),
  new Option("--stop-at <step>", "flows: pause before this step"),
  new Option("--stop-after <step>", "flows: pause after this step"),
];

export const ACTOR_OPTION = new Option("--actor <name>", "who is recorded as deciding (default: your user name)");

export function actorOf({ actor }: { actor?: string }): string | undefined {
  try {
    return actor ?? userInfo().username;
  } catch {
    // A container may run as a user that has no name.
    return undefined;
  }
}
