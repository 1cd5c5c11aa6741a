import type { RunEvent } from "../engine/events.ts";
import type { Run } from "../engine/handle.ts";
import type { TokenPart } from "../engine/tokens.ts";
import { EventLines, widthOf } from "./event-lines.ts";
import type { Output } from "./output.ts";

/** Events that are read but not shown, so that the result of a call from before a resume can name its tool. */
const LOOK_BACK = 200;
const MARGIN = "              ";

/** Shows a run's events and its models' text as they come. `finish` shows the events that are still missing. */
export function showProgress(
  output: Output,
  run: Run,
  { from, withTokens }: { from: number; withTokens: boolean },
): { finish(): Promise<void> } {
  const view = new ProgressView(output, from);
  const over = new AbortController();
  const showEvents = async (follow: boolean): Promise<void> => {
    for await (const event of run.events({ from: view.next, ...(follow && { follow, signal: over.signal }) }))
      view.event(event);
  };
  const showTokens = async (): Promise<void> => {
    for await (const part of run.tokens({ cursor: String(from), signal: over.signal })) view.token(part);
  };
  // Whatever keeps these from reading also fails the wait for the run, which reports it.
  const watching = Promise.allSettled([showEvents(true), withTokens && showTokens()]);
  return {
    async finish(): Promise<void> {
      over.abort();
      await watching;
      await showEvents(false).catch(() => {});
      view.endText();
    },
  };
}

const FLOW_NEWS = ["actionIntent", "verdictRecorded", "handlerTriggered", "humanRequested", "humanResponded"];

/** A flow logs half a dozen events for each step. `history` shows them all. */
function isNews(event: RunEvent["event"]): boolean {
  if ("kind" in event) return true;
  const { payload } = event;
  return payload.type === "actionSettled" ? payload.outcome.outcome !== "succeeded" : FLOW_NEWS.includes(payload.type);
}

/** Merges two streams that arrive in no common order: text is shown between its call's intent and its outcome. */
class ProgressView {
  /** The position of the next event to read. */
  next: number;
  readonly #output: Output;
  readonly #from: number;
  readonly #lines = new EventLines(widthOf(process.stderr));
  readonly #settled = new Set<number>();
  #early: TokenPart[] = [];
  /** The call whose text has the cursor in the middle of a line. */
  #writing: number | undefined;

  constructor(output: Output, from: number) {
    this.#output = output;
    this.#from = from;
    this.next = Math.max(0, from - LOOK_BACK);
  }

  event(entry: RunEvent): void {
    const { event } = entry;
    if ("kind" in event && (event.kind === "ModelCallCompleted" || event.kind === "ModelCallFailed")) {
      this.#settled.add(event.payload.seq);
    }
    this.endText();
    const line = this.#lines.describe(entry);
    if (entry.position >= this.#from && isNews(event)) this.#output.note(line);
    this.next = entry.position + 1;
    const held = this.#early;
    this.#early = [];
    for (const part of held) this.token(part);
  }

  token(part: TokenPart): void {
    if (this.#settled.has(part.call)) return;
    if (part.call >= this.next) this.#early.push(part);
    else if (part.type === "text") this.#write(part.call, part.delta);
    else if (part.type === "drop" && this.#writing === part.call)
      this.#write(part.call, " [dropped: this attempt failed]\n");
  }

  endText(): void {
    if (this.#writing !== undefined) this.#output.note("");
    this.#writing = undefined;
  }

  #write(call: number, text: string): void {
    for (const [at, piece] of text.split(/\r?\n/).entries()) {
      if (at > 0 || this.#writing !== call) this.endText();
      if (piece === "") continue;
      this.#output.notePiece(`${this.#writing === undefined ? MARGIN : ""}${piece.replaceAll("\t", "  ")}`);
      this.#writing = call;
    }
  }
}
