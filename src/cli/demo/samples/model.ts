import type { AgentOptions } from "../../../agent/agent.ts";
import { type ScriptedReply, type ScriptedTurn, scriptedModel } from "../../../testing/scripted-model.ts";
import type { SampleClock } from "./clock.ts";

/** A scripted model with the delays, token counts and prices of a real one. */
export function sampleModel(
  clock: SampleClock,
  script: (turn: ScriptedTurn) => Exclude<ScriptedReply, string>,
): Pick<AgentOptions, "model" | "pricing" | "recordPrompts"> {
  const model = scriptedModel((turn) => {
    const reply = script(turn);
    const outputTokens = 40 + JSON.stringify(reply).length;
    const usage = { inputTokens: 4200 + 3 * JSON.stringify(turn.request.prompt).length, outputTokens };
    return clock.take(350 + 4 * outputTokens, { ...reply, usage });
  });
  return { model, pricing: { inputPerMtok: 3, outputPerMtok: 15 }, recordPrompts: true };
}
