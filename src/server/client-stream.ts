import { EventSourceParserStream } from "eventsource-parser/stream";
import { isKeelsonError, KeelsonError } from "../log/errors.ts";
import type { ErrorBody, StreamItem } from "./wire.ts";

export interface FollowOptions {
  /** The first position wanted. Default: 0. */
  from?: number;
  /** `rest` (the default) stops once the run has ended or needs a person; `ended` goes on past requests. */
  until?: "rest" | "ended";
  /** Ends the stream quietly. */
  signal?: AbortSignal;
  /** Called when the connection is made or lost. */
  onConnection?(isConnected: boolean): void;
}

type Connect = (from: number, signal: AbortSignal) => Promise<Response>;

const FIRST_DELAY_MS = 50;
const LONGEST_DELAY_MS = 3000;
const PASSING = new Set(["server_unreachable", "store_unavailable", "engine_closed"]);

export async function* followRun(connect: Connect, options: FollowOptions): AsyncGenerator<StreamItem> {
  const leaving = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, leaving.signal]) : leaving.signal;
  let next = options.from ?? 0;
  try {
    for (let delayMs = FIRST_DELAY_MS; !signal.aborted; delayMs = Math.min(delayMs * 2, LONGEST_DELAY_MS)) {
      try {
        const response = await connect(next, signal);
        options.onConnection?.(true);
        for await (const item of itemsIn(response, signal)) {
          if (item.type === "event") next = item.position + 1;
          delayMs = FIRST_DELAY_MS;
          yield item;
          if (item.type === "end") return;
        }
      } catch (error) {
        if (!signal.aborted && isKeelsonError(error) && !PASSING.has(error.code)) throw error;
      }
      if (signal.aborted) return;
      options.onConnection?.(false);
      await new Promise((resolve) => setTimeout(resolve, delayMs));
    }
  } finally {
    leaving.abort();
  }
}

async function* itemsIn(response: Response, signal: AbortSignal): AsyncGenerator<StreamItem> {
  if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
    throw new KeelsonError("unexpected_response", {
      message: "The answer is not an event stream.",
      hint: "Check the address, and any proxy in between.",
    });
  }
  const text = response.body.pipeThrough(new TextDecoderStream(), { signal });
  // Safari cannot iterate over a stream.
  const reader = text.pipeThrough(new EventSourceParserStream()).getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const { event, id, data } = read.value;
    if (event === undefined) yield { type: "event", position: Number(id), text: data };
    if (event === "state" || event === "end") yield { type: event, run: JSON.parse(data) };
    if (event === "failure") {
      const { error }: ErrorBody = JSON.parse(data);
      throw new KeelsonError(error.code, error);
    }
  }
}
