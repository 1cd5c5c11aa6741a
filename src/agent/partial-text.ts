import type { LanguageModelV4StreamPart } from "@ai-sdk/provider";
import type { OwnedRun } from "../kernel/owned-run.ts";
import type { Store } from "../store/store.ts";

export type Channel = "text" | "reasoning";

/** Text of an attempt that is still under way. `from` counts what came before it on its channel. */
export type Piece = { type: Channel; from: number; delta: string };

/** `at` is the log's length when it was written: a reader must have got that far before it uses the chunk. */
export type Chunk = { call: number; at: number; pieces: Piece[] };

// Real time: it bounds the rate of disk syncs, whatever the engine's clock says.
const FLUSH_MS = 50;
const PAGE = 1000;

function prefixOf(runId: string): string {
  return `tokens/${JSON.stringify(runId)}/`;
}

/** A run's chunks in the order of writing. */
export async function* readChunks(
  store: Store,
  runId: string,
  after?: string,
): AsyncGenerator<Chunk & { key: string }> {
  for (let last = after, isFull = true; isFull; ) {
    const page = await store.records(prefixOf(runId), { after: last, limit: PAGE });
    for (const { key, value } of page) yield { ...JSON.parse(value), key };
    last = page.at(-1)?.key;
    isFull = page.length === PAGE;
  }
}

/** Stores what a model call has streamed so far, beside the log and in batches, until the log has its outcome. */
export class PartialText {
  private readonly run: OwnedRun;
  private readonly call: number;
  private readonly nextSerial: () => number;
  private keys: string[] = [];
  private pieces: Piece[] = [];
  private lengths = { text: 0, reasoning: 0 };
  private timer: NodeJS.Timeout | undefined;

  /** `nextSerial` is shared by all calls of the run, so that their keys rise together. */
  constructor(run: OwnedRun, call: number, nextSerial: () => number) {
    this.run = run;
    this.call = call;
    this.nextSerial = nextSerial;
  }

  /** Takes over what an earlier owner left, so that `clear` removes it. */
  async inherit(): Promise<void> {
    for await (const { key, call } of readChunks(this.run.services.store, this.run.id))
      if (call === this.call) this.keys.push(key);
  }

  add(part: LanguageModelV4StreamPart): void {
    if ((part.type !== "text-delta" && part.type !== "reasoning-delta") || part.delta === "") return;
    const type = part.type === "text-delta" ? "text" : "reasoning";
    const last = this.pieces.at(-1);
    if (last?.type === type) last.delta += part.delta;
    else this.pieces.push({ type, from: this.lengths[type], delta: part.delta });
    this.lengths[type] += part.delta.length;
    this.timer ??= setTimeout(() => this.flush(), FLUSH_MS);
  }

  /** Call it in the tick that logs the attempt's end. */
  clear(): void {
    clearTimeout(this.timer);
    if (this.keys.length > 0) this.run.stage({ records: this.keys.map((key) => ({ key, value: null })) });
    this.timer = undefined;
    this.keys = [];
    this.pieces = [];
    this.lengths = { text: 0, reasoning: 0 };
  }

  private flush(): void {
    const { run, call, pieces } = this;
    const chunk: Chunk = { call, at: run.length, pieces };
    const key =
      prefixOf(run.id) + [chunk.at, this.nextSerial()].map((part) => String(part).padStart(10, "0")).join(".");
    run.stage({ records: [{ key, value: JSON.stringify(chunk), runId: run.id }] });
    this.keys.push(key);
    this.pieces = [];
    this.timer = undefined;
  }
}
