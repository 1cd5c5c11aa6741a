import type { RunState } from "../engine/state.ts";
import { toWire } from "../log/value-codec.ts";
import type { Run } from "./wire.ts";

export function presentRun({ output, error, ...state }: RunState): Run {
  return {
    ...state,
    ...(output !== undefined && { output: toWire(output) }),
    ...(error !== undefined && { error: toWire(error) }),
  };
}
