import type { Json } from "../log/json/value.ts";

/** What resuming a run with a definition would do. Every kind of run reports in this shape. */
export interface Preview {
  runId: string;
  /** `needs_consent`: it would repeat writes that have not been named. `stranded`: it cannot go on in place. */
  outcome: "compatible" | "needs_consent" | "stranded";
  /** One sentence. */
  summary: string;
  steps: PreviewStep[];
  /** The first thing that would run. */
  resumeAt?: string;
  /** Writes that would be sent again: by this resume, or by the fork when the run is stranded. */
  repeats: Repeat[];
  divergence?: Divergence;
  /** The fork that gets past the divergence. */
  fork?: { position: number; node?: string };
  /** The kind's own full report, such as a flow's alignment. */
  details?: Json;
}

export interface PreviewStep {
  place: string;
  fate: "kept" | "rejudged" | "rerun" | "new" | "dropped" | "blocked";
  reason?: string;
}

export interface Repeat {
  place: string;
  /** The tool or action. */
  write: string;
  reason: string;
  /** What to name in order to allow it. */
  consent: string;
  allowed: boolean;
}

export interface Divergence {
  position: number;
  recorded: string;
  requested: string;
}
