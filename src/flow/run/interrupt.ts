/** The fixed forms of `runSuspended.reason`. */
export const REASONS = {
  stop: "stop requested",
  stopDeferred: "stop requested: it takes effect when the open step ends",
  cancelDeferredPrefix: "cancel requested, to take effect once the open call is settled: ",
  awaitingPrefix: "awaiting human ",
  driftPrefix: "drifted: ",
  transportPrefix: "transport lost at ",
} as const;

/** Ends a walk from any depth. It is thrown, and only the driver catches it. */
export class Interrupt {
  readonly kind: "suspend" | "abort" | "cancel";
  /** Why the run is suspended. */
  readonly reason: string;

  constructor(kind: Interrupt["kind"], reason = "") {
    this.kind = kind;
    this.reason = reason;
  }
}
