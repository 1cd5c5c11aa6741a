import { describeError, KeelsonError } from "../log/errors.ts";
import type { Json } from "../log/json/value.ts";
import { type FollowOptions, follow, type StreamOptions } from "./client-stream.ts";
import type {
  Capabilities,
  Continuation,
  ErrorBody,
  FlowReport,
  ForkRequest,
  ForkResponse,
  InboxItem,
  LoadedDefinition,
  Preview,
  Resolution,
  Run,
  RunFilter,
  RunPage,
  StreamItem,
  Tally,
  TokenPart,
} from "./wire.ts";

export { isKeelsonError, KeelsonError } from "../log/errors.ts";
export type { FollowOptions, StreamOptions } from "./client-stream.ts";
export type * from "./wire.ts";

export interface ClientOptions {
  /** Where the server is mounted, without `/v1`. */
  url: string | URL;
  token?: string;
  /** Who answers, for the record. A server that knows the caller from its credentials uses that name instead. */
  actor?: string;
  fetch?: (request: Request) => Response | Promise<Response>;
}

/**
 * Talks to a Keelson server from Node or a browser. A refusal is thrown as a KeelsonError with the server's code.
 *
 * @example
 * const client = new Client({ url: "http://127.0.0.1:4400" });
 * const { id } = await client.start("dispute", { order: "A-17" });
 * const { requests } = await client.wait(id);
 */
export class Client {
  readonly #options: ClientOptions;
  readonly #root: string;

  constructor(options: ClientOptions) {
    this.#options = options;
    this.#root = `${String(options.url).replace(/\/$/, "")}/v1`;
  }

  capabilities(): Promise<Capabilities> {
    return this.#get("/capabilities");
  }

  async definitions(): Promise<LoadedDefinition[]> {
    return (await this.#get<{ definitions: LoadedDefinition[] }>("/definitions")).definitions;
  }

  /** `definition` is the name or hash of one that the server has loaded. */
  start(
    definition: string,
    input?: unknown,
    options: { id?: string; labels?: Record<string, string> } = {},
  ): Promise<Run> {
    return this.#post("/runs", { definition, input, run_id: options.id, labels: options.labels });
  }

  /** Newest first. */
  list({ status = [], labels = {}, parentId, ...rest }: RunFilter = {}): Promise<RunPage> {
    const query = new URLSearchParams();
    for (const [key, value] of Object.entries(rest)) if (value !== undefined) query.set(key, String(value));
    for (const one of status) query.append("status", one);
    for (const [key, value] of Object.entries(labels)) query.append("label", `${key}=${value}`);
    if (parentId === null) query.set("roots", "true");
    else if (parentId !== undefined) query.set("parent", parentId);
    return this.#get(`/runs?${query}`);
  }

  async inbox(): Promise<InboxItem[]> {
    return (await this.#get<{ items: InboxItem[] }>("/inbox")).items;
  }

  /** Runs, tokens and dollars by UTC day, definition and status. */
  async tallies(fromMs = 0): Promise<Tally[]> {
    return (await this.#get<{ tallies: Tally[] }>(`/tallies?from_ms=${fromMs}`)).tallies;
  }

  run(runId: string): Promise<Run> {
    return this.#get(runPath(runId));
  }

  /** The log as it is now, one stored line for each position. `events({ from: lines.length })` carries on from it. */
  async log(runId: string, options: { signal?: AbortSignal } = {}): Promise<string[]> {
    const response = await this.#send(runPath(runId, "/log"), options);
    return (await response.text()).split("\n").slice(0, -1);
  }

  /** Follows a run, reconnecting by itself with no gap or repeat. */
  async *events(runId: string, options: FollowOptions = {}): AsyncGenerator<StreamItem> {
    const path = runPath(runId, `/events?from_seq=${options.from ?? 0}&until=${options.until ?? "person"}`);
    for await (const { event, id, data } of follow((init) => this.#send(path, init), options)) {
      if (event === undefined) yield { type: "event", position: Number(id), text: data };
      if (event === "state" || event === "end") yield { type: event, run: JSON.parse(data) };
    }
  }

  /** What the run's models say, until it ends. It reconnects like `events`. Values are in wire form. */
  async *tokens(runId: string, options: StreamOptions & { cursor?: string } = {}): AsyncGenerator<TokenPart> {
    const path = runPath(runId, options.cursor ? `/tokens?cursor=${encodeURIComponent(options.cursor)}` : "/tokens");
    for await (const { event, data } of follow((init) => this.#send(path, init), options)) {
      if (event === undefined) yield JSON.parse(data);
    }
  }

  /** Resolves once the run has ended or needs a person. */
  async wait(runId: string, options: Pick<FollowOptions, "until" | "signal"> = {}): Promise<Run> {
    let run = await this.run(runId);
    for await (const item of this.events(runId, { ...options, from: run.length })) {
      if (item.type === "end") run = item.run;
    }
    options.signal?.throwIfAborted();
    return run;
  }

  /** Answers a question, an approval or a budget. */
  resume(runId: string, request: string, input: unknown): Promise<Run> {
    return this.#post(runPath(runId, "/resume"), { request, input, actor: this.#options.actor });
  }

  /** Settles a write in doubt. */
  resolve(runId: string, request: string, resolution: Resolution): Promise<Run> {
    // JSON would make {} of an Error.
    const said =
      "error" in resolution && resolution.error instanceof Error ? { error: describeError(resolution.error) } : {};
    return this.#post(runPath(runId, "/resolve"), { request, ...resolution, ...said, actor: this.#options.actor });
  }

  /** A `key` makes a repeat of the same signal harmless. */
  signal(runId: string, name: string, value?: unknown, options: { key?: string } = {}): Promise<Run> {
    return this.#post(runPath(runId, "/signal"), { name, value, key: options.key });
  }

  cancel(runId: string, options: { reason?: string } = {}): Promise<Run> {
    return this.#post(runPath(runId, "/cancel"), { ...options, actor: this.#options.actor });
  }

  abandon(runId: string, options: { reason?: string } = {}): Promise<Run> {
    return this.#post(runPath(runId, "/abandon"), options);
  }

  /** Asks a flow to pause before its next step. */
  stop(runId: string): Promise<Run> {
    return this.#post(runPath(runId, "/stop"), {});
  }

  /** Carries on a run that is blocked, or moves a run to an edited definition. */
  continue(runId: string, options: Continuation = {}): Promise<Run> {
    return this.#post(runPath(runId, "/continue"), continuationBody(options));
  }

  /** What `continue` would do. It changes nothing. */
  preview(runId: string, options: Continuation = {}): Promise<Preview> {
    return this.#post(runPath(runId, "/preview"), continuationBody(options));
  }

  fork(runId: string, options: ForkRequest = {}): Promise<ForkResponse> {
    const { node, acknowledgeWrites, dryRun, id, ...rest } = options;
    const body = { from_node: node, acknowledge_writes: acknowledgeWrites, dry_run: dryRun, run_id: id, ...rest };
    return this.#post(runPath(runId, "/fork"), body);
  }

  async forks(runId: string): Promise<Run[]> {
    return (await this.#get<RunPage>(runPath(runId, "/forks"))).runs;
  }

  /** What a flow run did, step by step. */
  report(runId: string): Promise<FlowReport> {
    return this.#get(runPath(runId, "/report"));
  }

  /** A stored agent, graph or flow IR. */
  document<Document = Json>(hash: string): Promise<Document> {
    return this.#get(`/documents/${encodeURIComponent(hash)}`);
  }

  /** The blob's type is a raster image or `application/octet-stream`: never one that can run a script. */
  async evidence(sha256: string): Promise<Blob> {
    return (await this.#send(`/evidence/${encodeURIComponent(sha256)}`)).blob();
  }

  async #get<Body>(path: string): Promise<Body> {
    return (await this.#send(path)).json();
  }

  async #post<Body>(path: string, body: object): Promise<Body> {
    return (await this.#send(path, { method: "POST", body: JSON.stringify(body) })).json();
  }

  async #send(path: string, init: RequestInit = {}): Promise<Response> {
    const { token, fetch: send = fetch } = this.#options;
    const request = new Request(this.#root + path, init);
    if (token !== undefined) request.headers.set("authorization", `Bearer ${token}`);
    if (init.body !== undefined) request.headers.set("content-type", "application/json");
    let response: Response;
    try {
      response = await send(request);
    } catch (cause) {
      init.signal?.throwIfAborted();
      throw new KeelsonError("server_unreachable", {
        message: `Nothing answered at ${this.#root}.`,
        hint: "Check the address, and that the server is running.",
        cause,
      });
    }
    if (response.ok) return response;
    throw await refusalIn(response);
  }
}

function runPath(runId: string, rest = ""): string {
  return `/runs/${encodeURIComponent(runId)}${rest}`;
}

function continuationBody({ stopAt, stopAfter, allowMutatingReexec, forceReexecute, ...rest }: Continuation): object {
  const consents = { allow_mutating_reexec: allowMutatingReexec, force_reexecute: forceReexecute };
  return { stop_at: stopAt, stop_after: stopAfter, ...consents, ...rest };
}

async function refusalIn(response: Response): Promise<KeelsonError> {
  const body: Partial<ErrorBody> | undefined = await response.json().catch(() => undefined);
  if (typeof body?.error?.code === "string") return new KeelsonError(body.error.code, body.error);
  return new KeelsonError(response.status >= 500 ? "server_unreachable" : "unexpected_response", {
    message: `The answer was HTTP ${response.status}, and did not come from Keelson.`,
    hint: "Check the address, and any proxy in between.",
  });
}
