import { type Channel, readChunks } from "../agent/partial-text.ts";
import { decodeReply } from "../agent/reply.ts";
import { readLog } from "../kernel/chain.ts";
import type { Kernel } from "../kernel/kernel.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { KeelsonError } from "../log/errors.ts";
import { fromWire } from "../log/value-codec.ts";
import { hasEnded, type RunRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import { hasSucceeded, resultFromJson } from "../workflow/child.ts";
import { readFailure } from "../workflow/tool-output.ts";
import { agentVocabulary } from "../workflow/vocabulary.ts";
import { findRun, IMPORTED } from "./find-run.ts";

export interface TokenOptions {
  /** That of the last part that was seen. Default: the start of the run. */
  cursor?: string;
  /** With false it ends after what is stored now. Default: it ends with the run. */
  follow?: boolean;
  signal?: AbortSignal;
}

type Content =
  | { type: Channel; delta: string }
  /** The attempt failed: discard the text and reasoning seen so far for this call. */
  | { type: "drop" }
  | { type: "finish"; finishReason: string }
  /** A definition that runs as a tool has no `input` here; its own run has it. */
  | { type: "tool-call"; tool: string; input: unknown }
  | { type: "tool-result"; output: unknown; isError: boolean };

/** `call` is the position of the model call or tool call in the log. */
export type TokenPart = Content & { call: number; cursor: string };

/** What a run's models say, and the tool calls that they ask for. It reads only the store, so any process can. */
export async function* readTokens(
  kernel: Kernel,
  runId: string,
  { cursor = "0", follow = true, signal }: TokenOptions = {},
): AsyncGenerator<TokenPart> {
  const { store, feed } = kernel;
  const reader = new TokenReader(store, cursor);
  // Partial text leaves the log's length as it is, so "log" would not hear of another process's.
  const subscription = follow ? feed.subscribe(runId, "all", signal) : undefined;
  try {
    while (!signal?.aborted) {
      const run = await findRun(kernel, runId);
      if (run.vocabulary !== agentVocabulary.name) return;
      yield* reader.read(run);
      if (!subscription || hasEnded(run.status) || run.route === IMPORTED || signal?.aborted) return;
      await subscription.next();
    }
  } finally {
    subscription?.close();
  }
}

/** Its cursor is the next position in the log, and for each open model call how much of each channel was given. */
class TokenReader {
  private readonly store: Store;
  private readonly given = new Map<number, Record<Channel, number>>();
  private readonly toolCalls = new Set<number>();
  private readonly start: number;
  private position: number;
  private lastChunk: string | undefined;

  constructor(store: Store, cursor: string) {
    if (!/^\d{1,15}(_\d{1,15}\.\d{1,15}\.\d{1,15})*$/.test(cursor)) throw invalidCursor();
    const [position, ...calls] = cursor.split("_");
    this.store = store;
    this.start = this.position = Number(position);
    for (const [call = 0, text = 0, reasoning = 0] of calls.map((part) => part.split(".").map(Number)))
      this.given.set(call, { text, reasoning });
  }

  async *read(run: RunRow): AsyncGenerator<TokenPart> {
    if (this.position > run.length) throw invalidCursor();
    for await (const page of readLog(this.store, run, this.position)) {
      for (const text of page) {
        const { event, position } = agentVocabulary.decode(text);
        if (event.kind === "ModelCallCompleted")
          yield* this.restOf(event.payload.seq, decodeReply(event.payload).content);
        this.position = position + 1;
        const found = await this.partOf(run.id, event, position);
        if (found) yield this.part(...found);
      }
    }
    for await (const { key, call, at, pieces } of readChunks(this.store, run.id, this.lastChunk)) {
      if (at > this.position) break;
      this.lastChunk = key;
      for (const { type, from, delta } of pieces) yield* this.unseen(call, type, from, delta);
    }
  }

  private *restOf(call: number, content: ReturnType<typeof decodeReply>["content"]): Generator<TokenPart> {
    const lengths = { text: 0, reasoning: 0 };
    for (const block of Array.isArray(content) ? content : []) {
      if (block.type !== "text" && block.type !== "reasoning") continue;
      yield* this.unseen(call, block.type, lengths[block.type], block.text);
      lengths[block.type] += block.text.length;
    }
  }

  private *unseen(call: number, type: Channel, from: number, text: string): Generator<TokenPart> {
    const given = this.given.get(call) ?? { text: 0, reasoning: 0 };
    if (from > given[type] || from + text.length <= given[type]) return;
    const delta = text.slice(given[type] - from);
    this.given.set(call, { ...given, [type]: from + text.length });
    yield this.part(call, { type, delta });
  }

  private async partOf(runId: string, event: AgentEvent, position: number): Promise<[number, Content] | undefined> {
    const { kind, payload } = event;
    if (kind === "AttemptFailed" || kind === "ModelCallFailed")
      return this.given.delete(payload.seq) ? [payload.seq, { type: "drop" }] : undefined;
    if (kind === "ModelCallCompleted") {
      this.given.delete(payload.seq);
      return [payload.seq, { type: "finish", finishReason: decodeReply(payload).finishReason?.unified ?? "other" }];
    }
    if (kind === "ToolCallCompleted" || kind === "ChildEnded")
      return (await this.closesToolCall(runId, payload.seq)) ? [payload.seq, resultOf(event)] : undefined;
    const asked = toolCallOf(event);
    if (asked) this.toolCalls.add(position);
    return asked && [position, asked];
  }

  private async closesToolCall(runId: string, seq: number): Promise<boolean> {
    if (seq >= this.start) return this.toolCalls.delete(seq);
    const [intent] = await this.store.entries(runId, seq, 1);
    return intent !== undefined && toolCallOf(agentVocabulary.decode(intent.text).event) !== undefined;
  }

  private part(call: number, content: Content): TokenPart {
    const open = [...this.given].map(([seq, { text, reasoning }]) => `_${seq}.${text}.${reasoning}`);
    return { ...content, call, cursor: this.position + open.join("") };
  }
}

/** Only calls that a model asked for count; a workflow's own steps do not. */
function toolCallOf({ kind, payload }: AgentEvent): Content | undefined {
  if ((kind !== "ToolCallRequested" && kind !== "ChildStarted") || payload.tool_call_id === undefined) return undefined;
  return kind === "ChildStarted"
    ? { type: "tool-call", tool: payload.definition.replace(/^\w+:/, ""), input: undefined }
    : { type: "tool-call", tool: payload.tool, input: fromWire(payload.input) };
}

function resultOf({ kind, payload }: Extract<AgentEvent, { kind: "ToolCallCompleted" | "ChildEnded" }>): Content {
  if (kind === "ChildEnded") {
    const result = resultFromJson(payload.result);
    const isError = !hasSucceeded(result);
    return {
      type: "tool-result",
      output: isError ? (result.verdict ?? result.status) : fromWire(result.output ?? null),
      isError,
    };
  }
  const failure = readFailure(payload.output);
  return { type: "tool-result", output: failure?.message ?? fromWire(payload.output), isError: failure !== undefined };
}

function invalidCursor(): KeelsonError {
  return new KeelsonError("invalid_cursor", {
    message: "That is not a cursor of this run's token stream.",
    hint: "Pass the cursor of the last part that you got, or none to read from the start.",
  });
}
