import type { ObservationRecord, RunPath } from "../../log/flow/events.ts";
import type { Step } from "../ir.ts";
import type { LockedFlow } from "../lock.ts";
import type { Breakpoints } from "./breakpoints.ts";
import type { Evidence } from "./evidence.ts";
import type { Archive } from "./judge.ts";
import type { FlowLog } from "./log.ts";
import type { Place } from "./scope.ts";
import type { Sessions, Target } from "./sessions.ts";
import type { Span } from "./span.ts";

/** A stretch of a run with its sessions open, from a start or resume to a suspension or the end. */
export interface Segment {
  log: FlowLog;
  flow: LockedFlow;
  sessions: Sessions;
  evidence: Evidence;
  archive: Archive;
  breakpoints: Breakpoints;
  /** True in a resumed segment until a step has looked at the world, or said that it does not. */
  unprobed: boolean;
  /** Walks the body of the flow that `place` stands in, and returns whether a fail halted it. */
  walkFlow(place: Place): Promise<boolean>;
}

/** One open step. */
export interface Task<Kind extends Step = Step> extends Place {
  segment: Segment;
  step: Kind;
  span: Span;
  /** Whether its preflight has let it through in this segment. */
  cleared: boolean;
}

/** The provider of an action step. */
export function targetOf({ step, segment }: Task): Target | undefined {
  const slot = step.kind === "action" ? step.binding.attempts[0] : undefined;
  return slot && segment.sessions.of(slot);
}

/** Takes and logs a fresh observation. Without one, what needs it is judged unknown. */
export async function observe({ segment }: Task, path: RunPath): Promise<ObservationRecord | undefined> {
  const { sessions, evidence, log } = segment;
  const target = sessions.observer;
  if (!target) return undefined;
  const seen = await sessions.ask("The observation", () =>
    target.session.observe({ wants: ["screenshot", "uiSnapshot"] }),
  );
  if (!seen.value) return undefined;
  const observation = await evidence.record(seen.value, target);
  log.append(path, { type: "observationRecorded", observation });
  return observation;
}
