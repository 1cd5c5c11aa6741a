import { type EventSourceMessage, EventSourceParserStream } from "eventsource-parser/stream";
import { isKeelsonError, KeelsonError } from "../log/errors.ts";
import type { ErrorBody } from "./wire.ts";

export interface StreamOptions {
  /** Ends the stream quietly. */
  signal?: AbortSignal;
  /** Called when the connection is made or lost. */
  onConnection?(isConnected: boolean): void;
}

export interface FollowOptions extends StreamOptions {
  /** The first position wanted. Default: 0. */
  from?: number;
  /** `person` (the default) stops once the run has ended or needs a person; `ended` goes on past requests. */
  until?: "person" | "ended";
}

const FIRST_DELAY_MS = 50;
const LONGEST_DELAY_MS = 3000;
const PASSING = new Set(["server_unreachable", "store_unavailable", "store_closed", "engine_closed"]);

/** Server-sent events up to `end`, over as many connections as it takes. EventSource cannot send a token. */
export async function* follow(
  connect: (init: RequestInit) => Promise<Response>,
  options: StreamOptions,
): AsyncGenerator<EventSourceMessage> {
  const leaving = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, leaving.signal]) : leaving.signal;
  const headers: Record<string, string> = {};
  try {
    for (let delayMs = FIRST_DELAY_MS; !signal.aborted; delayMs = Math.min(delayMs * 2, LONGEST_DELAY_MS)) {
      try {
        const response = await connect({ headers, signal });
        options.onConnection?.(true);
        for await (const message of messagesIn(response, signal)) {
          if (message.id !== undefined) headers["last-event-id"] = message.id;
          delayMs = FIRST_DELAY_MS;
          yield message;
          if (message.event === "end") return;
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

async function* messagesIn(response: Response, signal: AbortSignal): AsyncGenerator<EventSourceMessage> {
  if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
    throw new KeelsonError("unexpected_response", {
      message: "The answer is not an event stream.",
      hint: "Check the address, and any proxy in between.",
    });
  }
  const text = response.body.pipeThrough(new TextDecoderStream(), { signal });
  // Safari cannot iterate over a stream.
  const reader = text.pipeThrough(new EventSourceParserStream()).getReader();
  for (let read = await reader.read(); !read.done && !signal.aborted; read = await reader.read()) {
    if (read.value.event === "failure") {
      const { error }: ErrorBody = JSON.parse(read.value.data);
      throw new KeelsonError(error.code, error);
    }
    yield read.value;
  }
}
