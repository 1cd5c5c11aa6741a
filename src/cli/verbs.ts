import type { Verb } from "./verb.ts";

interface Listing {
  name: string;
  group: string;
  summary: string;
  load(): Promise<Verb>;
}

type Row = [name: string, summary: string, load: () => Promise<{ verb: Verb }>];

const GROUPS: Record<string, Row[]> = {
  Start: [
    ["demo", "Kill an agent in the middle of a write and watch it recover, offline", () => import("./verbs/demo.ts")],
    ["init", "Write a small project to start from", () => import("./verbs/init.ts")],
    ["run", "Run a module, an agent file, a graph or a flow", () => import("./verbs/run.ts")],
    ["check", "Validate a file and print its hash", () => import("./verbs/check.ts")],
    ["lock", "Pin the capabilities that a flow or an agent uses", () => import("./verbs/lock.ts")],
    ["compile", "Write a flow's IR", () => import("./verbs/compile.ts")],
  ],
  "Move a run on": [
    ["resume", "Carry a run on, with an answer or an edited definition", () => import("./verbs/resume.ts")],
    ["resolve", "Say what became of a write that is in doubt", () => import("./verbs/resolve.ts")],
    ["signal", "Send a run a signal", () => import("./verbs/signal.ts")],
    ["cancel", "Stop a run and let it clean up", () => import("./verbs/cancel.ts")],
    ["abandon", "End a run where it stands, running none of its code", () => import("./verbs/abandon.ts")],
    ["fork", "Start a new run from a point in another", () => import("./verbs/fork.ts")],
  ],
  Read: [
    ["list", "List runs, newest first", () => import("./verbs/list.ts")],
    ["inbox", "List everything that needs a person", () => import("./verbs/inbox.ts")],
    ["history", "Show a run's events", () => import("./verbs/history.ts")],
    ["replay", "Fold a run's log into its state, running nothing", () => import("./verbs/replay.ts")],
    ["locate", "Show one step of a flow run", () => import("./verbs/locate.ts")],
    ["report", "Report on a flow run", () => import("./verbs/report.ts")],
    ["rejudge", "Judge a flow run's evidence again, offline", () => import("./verbs/rejudge.ts")],
  ],
  Serve: [
    ["serve", "Serve the HTTP API and the inspector", () => import("./verbs/serve.ts")],
    ["worker", "Drive the runs of a shared store", () => import("./verbs/worker.ts")],
    ["schedules", "List schedules and when they fire", () => import("./verbs/schedules.ts")],
  ],
  Upkeep: [
    ["import", "Store a log from a JSON array or JSON Lines", () => import("./verbs/import.ts")],
    ["export", "Print a run's log as JSON Lines", () => import("./verbs/export.ts")],
    ["verify", "Check the store's logs against their hash chains", () => import("./verbs/verify.ts")],
    ["backup", "Write a consistent copy of the store", () => import("./verbs/backup.ts")],
    ["prune", "Remove old runs that have ended", () => import("./verbs/prune.ts")],
    ["migrate", "Bring a store up to this version's format", () => import("./verbs/migrate.ts")],
    ["copy", "Copy runs into another store", () => import("./verbs/copy.ts")],
    ["conformance", "Test a provider against the provider contract", () => import("./verbs/conformance.ts")],
  ],
};

export const VERBS: Listing[] = Object.entries(GROUPS).flatMap(([group, rows]) =>
  rows.map(([name, summary, load]) => ({ name, group, summary, load: async () => (await load()).verb })),
);
