import type { LanguageModelV4, LanguageModelV4CallOptions, LanguageModelV4Message } from "@ai-sdk/provider";
import { OwnedRun } from "../kernel/owned-run.ts";
import type { BudgetDeclaration, BudgetMeter } from "../log/agent/budget.ts";
import type { AgentEvent, EventOf, PayloadOf } from "../log/agent/events.ts";
import { fromWire } from "../log/value-codec.ts";
import { callBehaviour } from "../workflow/call.ts";
import type { Operation } from "../workflow/operation.ts";
import type { Runtime } from "../workflow/runtime.ts";
import { HardBudget } from "./hard-budget.ts";
import { type ModelSettings, recordsPrompts } from "./model.ts";
import { ModelPlan } from "./model-plan.ts";
import { decodeReply, type Reply } from "./reply.ts";
import { type DigestedRequest, type RequestHead, Requests } from "./requests.ts";

export interface ModelCall {
  model: LanguageModelV4;
  settings: ModelSettings;
  /** With `messages`, it is what replay compares. */
  head: RequestHead;
  messages: readonly LanguageModelV4Message[];
  /** Sent too, but free to change under a run in flight. */
  extras: Omit<LanguageModelV4CallOptions, "prompt">;
  stream: boolean;
  /** The AI SDK makes up an id and a time for a reply that has none, and hands a stream's end to user callbacks. */
  isForSdk?: boolean;
  /** An agent loop's own budget. The call charges it, and tests it before each further attempt. */
  loop?: { meter: BudgetMeter; limits: BudgetDeclaration };
}

/** What the model calls of one execution share. */
export interface ModelMemory {
  readonly requests: Requests;
  chunks: number;
}

/** An answer to a budget request that a call made. `position` is that of the request. */
export type Raise = { position: number; scope: string | undefined; answer: PayloadOf<"Resumed"> };

const memories = new WeakMap<Runtime, ModelMemory>();

/** One durable model call. It rejects with `model_failed` once the attempts are used up. */
export function callModel(runtime: Runtime, call: ModelCall): Promise<Reply> {
  const memory = memoryOf(runtime);
  const { requests } = memory;
  const request = requests.digest(call.head, call.messages);
  const isRecorded = runtime.peek() === undefined && recordsPrompts(call.settings);
  const { abortSignal: _signal, headers: _headers, ...settings } = call.extras;
  return runtime.operate<Reply>(
    (seq) => ({
      kind: "ModelCallRequested",
      payload: { seq, request_hash: request.hash, ...(isRecorded && requests.body(request, settings)) },
    }),
    (operation) => {
      const { seq, request_body } = (operation.entry.event as EventOf<"ModelCallRequested">).payload;
      if (request_body !== undefined) requests.noteRecorded(request, seq);
      const raises = replayNotes(runtime, seq, call.loop?.meter);
      return callBehaviour(
        runtime,
        operation,
        () => new ModelPlan(runtime, call, { entry: operation.entry, request, memory, raises }),
        (event) => settle(runtime, operation, call, { requests, request }, event),
      );
    },
  );
}

function memoryOf(runtime: Runtime): ModelMemory {
  let memory = memories.get(runtime);
  if (memory) return memory;
  memory = { requests: new Requests(), chunks: 0 };
  memories.set(runtime, memory);
  if (runtime.view instanceof OwnedRun && runtime.peek()) runtime.background(() => HardBudget.catchUp(runtime));
  return memory;
}

/** Charges the meter with what earlier executions of the call spent, and finds the raises that they were given. */
function replayNotes(runtime: Runtime, seq: number, meter: BudgetMeter | undefined): Raise[] {
  const raises: Raise[] = [];
  for (const { event, position } of runtime.recording.notesOf(seq)) {
    if (event.kind === "AttemptFailed") meter?.addUsage(event.payload.usage, event.payload.cost_usd);
    if (event.kind !== "BudgetExceeded") continue;
    const answer = answerTo(runtime, position);
    if (answer) raises.push({ position, scope: event.payload.scope, answer });
    if (answer && event.payload.scope === undefined) meter?.extend(answer.input);
  }
  return raises;
}

function answerTo({ view: { history } }: Runtime, position: number): PayloadOf<"Resumed"> | undefined {
  for (let at = position; at < history.length; at++) {
    const event = history[at]?.event;
    if (event?.kind === "Resumed" && event.payload.seq === position) return event.payload;
  }
  return undefined;
}

function settle(
  runtime: Runtime,
  operation: Operation<Reply>,
  { loop, stream, isForSdk }: ModelCall,
  { requests, request }: { requests: Requests; request: DigestedRequest },
  event: AgentEvent,
): void {
  if (event.kind === "ModelCallFailed") operation.reject(fromWire(event.payload.error));
  if (event.kind !== "ModelCallCompleted") return;
  const { usage, cost_usd } = event.payload;
  loop?.meter.addStep(usage, cost_usd);
  requests.noteCounted(request, usage.input_tokens);
  const deliver = (): void => operation.resolve(decodeReply(event.payload));
  if (isForSdk && stream && runtime.isLive) runtime.afterCommit(deliver);
  else deliver();
}
