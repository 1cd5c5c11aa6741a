import type { Engine } from "../engine/engine.ts";
import type { RunRequest } from "../engine/state.ts";
import type { Json } from "../log/json/value.ts";
import { showWire } from "../log/value-codec-show.ts";
import { shorten } from "./text.ts";

/** The children of a fan-out ask in the same words. This tells them apart by their input, for each run id. */
export async function originsOf(engine: Engine, requests: RunRequest[]): Promise<Map<string, string>> {
  const children = new Set(requests.filter(({ id, runId }) => id.startsWith(`${runId}/`)).map(({ runId }) => runId));
  const origins = new Map<string, string>();
  for (const id of children) origins.set(id, shorten(showWire(await inputOf(engine, id)), 200));
  return origins;
}

async function inputOf(engine: Engine, runId: string): Promise<Json> {
  for await (const { event } of engine.run(runId).events()) {
    if ("input" in event.payload) return event.payload.input ?? null;
    if ("paramsSnapshot" in event.payload) return event.payload.paramsSnapshot;
  }
  return null;
}
