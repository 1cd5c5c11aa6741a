import { describeFailure } from "./errors.ts";
import type { ErrorBody } from "./wire.ts";

/** It must return soon after the signal aborts. */
type Source = (signal: AbortSignal) => AsyncGenerator<string>;

/** Shorter than the idle limit of common proxies. */
const HEARTBEAT_MS = 15_000;
const EVENT_HEADERS = { "content-type": "text/event-stream", "x-accel-buffering": "no" };

/** One server-sent event. `data` has no line break. */
export function frame(data: string, { id, event }: { id?: string | number; event?: string } = {}): string {
  return `${event ? `event: ${event}\n` : ""}${id === undefined ? "" : `id: ${id}\n`}data: ${data}\n\n`;
}

/** The streamed responses of one handler. A source is asked for more only once the reader has taken what it gave. */
export class Streams {
  readonly #open = new Set<() => void>();
  readonly #report: (error: unknown) => void;
  #isClosed = false;

  constructor(report: (error: unknown) => void) {
    this.#report = report;
  }

  get size(): number {
    return this.#open.size;
  }

  /** A failure comes too late for a status code, so it is the last event. */
  events(
    source: Source,
    options: { headers?: Record<string, string>; failure?(body: ErrorBody): string } = {},
  ): Response {
    const { headers, failure = (body) => frame(JSON.stringify(body), { event: "failure" }) } = options;
    const report = this.#report;
    async function* guarded(signal: AbortSignal): AsyncGenerator<string> {
      try {
        yield* source(signal);
      } catch (error) {
        if (!signal.aborted) yield failure({ error: describeFailure(error, report).error });
      }
    }
    return new Response(this.#body(guarded, ":\n\n"), { headers: { ...EVENT_HEADERS, ...headers } });
  }

  /** A later failure breaks the connection, so that a part is never taken for the whole. */
  async document(mediaType: string, chunks: AsyncGenerator<string>): Promise<Response> {
    // The first chunk is read while a failure can still have a status code.
    const first = await chunks.next();
    async function* whole(): AsyncGenerator<string> {
      if (!first.done) yield first.value;
      yield* chunks;
    }
    return new Response(this.#body(whole), { headers: { "content-type": mediaType } });
  }

  /** Ends every event stream. Clients reconnect where they were. */
  close(): void {
    this.#isClosed = true;
    for (const end of this.#open) end();
  }

  /** Nothing starts before the first read, so a response that is never read, as for HEAD, holds nothing. */
  #body(source: Source, heartbeat?: string): ReadableStream<Uint8Array> {
    const stop = new AbortController();
    const chunks = source(stop.signal);
    const encoder = new TextEncoder();
    let timer: NodeJS.Timeout | undefined;
    let end = (): void => {};
    const release = (): void => {
      stop.abort();
      clearInterval(timer);
      this.#open.delete(end);
      chunks.return(undefined).catch(this.#report);
    };
    const begin = (controller: ReadableStreamDefaultController): void => {
      end = () => {
        release();
        controller.close();
      };
      if (heartbeat === undefined) return;
      this.#open.add(end);
      // The first goes at once: some servers and proxies hold the headers back until there is a body.
      const beat = (): void => void (controller.desiredSize === 0 && controller.enqueue(encoder.encode(heartbeat)));
      timer = setInterval(beat, HEARTBEAT_MS).unref();
      beat();
      if (this.#isClosed) end();
    };
    let hasBegun = false;
    const pull = async (controller: ReadableStreamDefaultController): Promise<void> => {
      if (!hasBegun) begin(controller);
      hasBegun = true;
      try {
        const { done, value } = await chunks.next();
        if (stop.signal.aborted) return;
        if (done) end();
        else controller.enqueue(encoder.encode(value));
      } catch (error) {
        release();
        throw error;
      }
    };
    return new ReadableStream({ pull, cancel: release }, { highWaterMark: 0 });
  }
}
