import { deflateRawSync, inflateRawSync } from "node:zlib";
import { KeelsonError } from "../../log/errors.ts";

// How an entry's text lies in its row. Part of the store's format: every form below must stay readable.

const DEFLATE_FROM = 1024;
// JSON text never holds a raw control character.
const [AGENT, FLOW] = ["\u0004", "\u0005"];

/** Shortens the entries of one run, and gives them back. */
export class Packing {
  private readonly runId: string;

  constructor(runId: string) {
    this.runId = JSON.stringify(runId);
  }

  /** An envelope begins with what its row already says, so a mark stands for that. A long text is also deflated. */
  pack(text: string, position: number): string | Uint8Array {
    const mark = text[5] === "_" ? AGENT : FLOW;
    const opening = this.opening(mark, position);
    const short = text.startsWith(opening) ? mark + text.slice(opening.length) : text;
    return short.length < DEFLATE_FROM ? short : deflateRawSync(short, { level: 1 });
  }

  unpack(stored: string | Uint8Array, position: number): string {
    const short = typeof stored === "string" ? stored : this.inflate(stored, position);
    const [mark] = short;
    return mark === AGENT || mark === FLOW ? this.opening(mark, position) + short.slice(1) : short;
  }

  private opening(mark: string, position: number): string {
    return mark === AGENT
      ? `{"run_id":${this.runId},"seq":${position},"schema_version":1,"recorded_at":"`
      : `{"runId":${this.runId},"seq":${position + 1},"atMs":`;
  }

  private inflate(bytes: Uint8Array, position: number): string {
    try {
      return inflateRawSync(bytes).toString();
    } catch {
      throw new KeelsonError("store_corrupt", {
        message: `The log of run ${this.runId} is damaged at position ${position}.`,
        hint: "Restore the store from a backup.",
      });
    }
  }
}
