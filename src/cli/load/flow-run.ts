import type { Engine } from "../../engine/engine.ts";
import type { RunState } from "../../engine/state.ts";
import { buildReport } from "../../flow/report/build.ts";
import type { FlowReport } from "../../flow/report/model.ts";
import { storedFlow } from "../../flow/run/stored.ts";
import { KeelsonError } from "../../log/errors.ts";
import type { FlowEvent } from "../../log/flow/events.ts";
import type { Cli } from "../cli.ts";

export async function flowState(cli: Cli, engine: Engine, runId: string): Promise<RunState> {
  const state = await engine.run(runId).state();
  if (state.kind === "flow") return state;
  throw new KeelsonError("invalid_run", {
    message: `Run ${state.id} is of the ${state.kind} "${state.name}". Only a flow has steps and verdicts.`,
    hint: `See what it did with: ${cli.command("history", state.id)}`,
  });
}

export async function flowEvents(engine: Engine, runId: string): Promise<FlowEvent[]> {
  const events: FlowEvent[] = [];
  for await (const { text } of engine.run(runId).events()) events.push(JSON.parse(text));
  return events;
}

export async function readReport(cli: Cli, engine: Engine, runId: string): Promise<FlowReport> {
  const { id, definition, imported, blocked } = await flowState(cli, engine, runId);
  const report = buildReport(await flowEvents(engine, id), imported ? undefined : await storedFlow(engine, definition));
  // A refusal, as of a drifted target or a missing secret, appends nothing to the log.
  return blocked && report.result !== "waiting" ? { ...report, result: "suspended", reason: blocked.reason } : report;
}
