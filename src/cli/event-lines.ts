import type { RunEvent } from "../engine/events.ts";
import { AgentNarrator, describeFlowEvent } from "./describe-event.ts";
import type { Line } from "./output.ts";
import { shorten } from "./text.ts";

export function widthOf(stream: NodeJS.WriteStream): number {
  return stream.isTTY ? Math.max(80, stream.columns) : 200;
}

/** One line for each event of a log of either vocabulary: position, time, kind and what it says. */
export class EventLines {
  readonly #narrator = new AgentNarrator();
  readonly #width: number;

  constructor(width: number) {
    this.#width = width;
  }

  describe({ position, atMs, event }: RunEvent): Line {
    const { kind, detail, tone } = "kind" in event ? this.#narrator.describe(event) : describeFlowEvent(event);
    const time = new Date(atMs).toISOString().slice(11, 19);
    return {
      text: shorten(`${String(position).padStart(4)} ${time} ${kind.padEnd(19)} ${detail}`.trimEnd(), this.#width),
      tone,
    };
  }
}
