import type { LanguageModelV4CallOptions } from "@ai-sdk/provider";
import type { Abort } from "../kernel/attempt.ts";
import { toMs } from "../kernel/duration.ts";
import type { RetryPolicy } from "../kernel/effect.ts";
import type { SpanPlan } from "../kernel/tracing.ts";
import type { AgentEvent, TokenUsage } from "../log/agent/events.ts";
import { isKeelsonError, KeelsonError } from "../log/errors.ts";
import { type CallPlan, encodeThrown, type Failure, type LiveCall, type Spend } from "../workflow/call.ts";
import type { AgentEntry } from "../workflow/recording.ts";
import type { Runtime } from "../workflow/runtime.ts";
import { type BudgetRequest, HardBudget } from "./hard-budget.ts";
import { DEFAULT_MAX_OUTPUT_TOKENS } from "./model.ts";
import type { ModelCall, ModelMemory, Raise } from "./model-call.ts";
import { judgeFailure, type ModelFailure } from "./model-failure.ts";
import { modelSpan } from "./model-span.ts";
import { PartialText } from "./partial-text.ts";
import { encodeReply, type Reply } from "./reply.ts";
import type { DigestedRequest } from "./requests.ts";
import { spendOf, thinkingTokens, unpricedModel, worstSpend } from "./spend.ts";
import { collectStream } from "./stream-parts.ts";

interface Intent {
  entry: AgentEntry;
  request: DigestedRequest;
  memory: ModelMemory;
  /** Those that earlier executions were given. */
  raises: Raise[];
}

const DEFAULT_TIMEOUT_MS = 600_000;

/** How a logged model call is carried out. */
export class ModelPlan implements CallPlan<Reply> {
  readonly effect = "model";
  readonly label: string;
  readonly timeoutMs: number;
  readonly retry: RetryPolicy;
  private readonly runtime: Runtime;
  private readonly call: ModelCall;
  private readonly intent: Intent;
  private readonly options: LanguageModelV4CallOptions;
  private readonly ceiling: TokenUsage;
  private readonly budget: HardBudget | undefined;
  private readonly partial: PartialText;
  private readonly failures = new Map<unknown, ModelFailure>();
  private live: LiveCall<Reply> | undefined;
  /** Whether an attempt that an earlier owner left open can have reached the provider. */
  private mayHaveBeenSent = true;

  constructor(runtime: Runtime, call: ModelCall, intent: Intent) {
    const { entry, memory, request } = intent;
    const { timeout = DEFAULT_TIMEOUT_MS, retry } = call.settings;
    this.runtime = runtime;
    this.call = call;
    this.intent = intent;
    this.label = `The call to the model "${call.model.modelId}"`;
    this.timeoutMs = toMs(timeout);
    this.retry = { backoff: 1000, ...retry };
    this.budget = HardBudget.over(runtime, entry.position);
    this.partial = new PartialText(runtime.run, entry.position, () => memory.chunks++);
    const { model: _model, ...head } = call.head;
    this.options = { ...head, ...call.extras, prompt: [...call.messages] };
    const { maxOutputTokens = DEFAULT_MAX_OUTPUT_TOKENS } = this.options;
    // A reservation means nothing unless the reply is held to it.
    if (this.budget) this.options.maxOutputTokens = maxOutputTokens;
    const output_tokens = maxOutputTokens + thinkingTokens(call.model, this.options);
    this.ceiling = { input_tokens: memory.requests.inputCeiling(request), output_tokens };
  }

  span(): SpanPlan<Reply> {
    return modelSpan(this.call.model, this.options);
  }

  prepare(): Promise<void> | undefined {
    return this.runtime.isNew(this.intent.entry) ? undefined : this.takeOver();
  }

  async admit(call: LiveCall<Reply>): Promise<AgentEvent | undefined> {
    const { model, settings, loop } = this.call;
    this.live = call;
    if (this.budget?.limits.cost_usd !== undefined && settings.pricing === undefined)
      return call.fail({ error: unpricedModel(model.modelId), kind: "handler", notApplied: true });
    while (!call.interrupted) {
      const request = await this.findShortfall(call);
      const answer = request && (await call.askForBudget(request));
      if (answer === undefined) break;
      if (request?.scope === undefined) loop?.meter.extend(answer.input);
      else await this.budget?.raise(Number(answer.seq), answer);
    }
    return undefined;
  }

  async execute({ signal }: Abort): Promise<Reply> {
    const { model, stream } = this.call;
    const given = this.options.abortSignal;
    const options = { ...this.options, abortSignal: given ? AbortSignal.any([signal, given]) : signal };
    if (given?.aborted) throw this.remember({ error: aborted(model.modelId), retryable: false, billable: false });
    try {
      return await this.runtime.callOut(async () => {
        if (!stream) return model.doGenerate(options);
        return collectStream((await model.doStream(options)).stream, (part) => {
          signal.throwIfAborted();
          this.partial.add(part);
        });
      });
    } catch (thrown) {
      if (signal.aborted) throw thrown;
      if (given?.aborted) throw this.remember({ error: aborted(model.modelId), retryable: false, billable: true });
      const failure = judgeFailure(thrown, model.modelId, this.runtime.view.services.clock.now());
      const error = this.remember(failure);
      if (failure.blocks) return this.block(error);
      throw error;
    }
  }

  retryAfterMs(error: unknown): number | false {
    const { retryable, retryAfterMs = 0 } = this.failures.get(error) ?? { retryable: true };
    return retryable && retryAfterMs;
  }

  charge(error: unknown): Spend {
    const spend = this.estimate(error);
    this.call.loop?.meter.addUsage(spend.usage, spend.cost_usd);
    this.endAttempt(spend, 0);
    return spend;
  }

  completed(reply: Reply): AgentEvent {
    try {
      const spend = spendOf(reply, this.ceiling, this.call.settings.pricing);
      const response = this.runtime.run.secrets.redact(encodeReply(this.call.isForSdk ? this.named(reply) : reply));
      return { kind: "ModelCallCompleted", payload: { seq: this.intent.entry.position, response, ...spend } };
    } catch (error) {
      return this.failed({ error, kind: "output_serialization", notApplied: false, wasSent: true });
    }
  }

  failed({ error, wasSent }: Failure): AgentEvent {
    const seq = this.intent.entry.position;
    const spend = wasSent ? this.estimate(error) : {};
    const thrown = isKeelsonError(error) ? error : new KeelsonError("model_failed", { message: String(error) });
    return { kind: "ModelCallFailed", payload: { seq, error: encodeThrown(this.runtime, thrown), ...spend } };
  }

  logging(event: AgentEvent): void {
    if (event.kind === "ModelCallCompleted") this.endAttempt(event.payload, 1);
    if (event.kind === "ModelCallFailed") this.endAttempt(event.payload, 0);
  }

  private named(reply: Reply): Reply {
    const { id: runId, services } = this.runtime.view;
    const { id = `${runId}:${this.intent.entry.position}`, timestamp = new Date(services.clock.now()) } =
      reply.response ?? {};
    return { ...reply, response: { ...reply.response, id, timestamp } };
  }

  private async takeOver(): Promise<void> {
    await this.partial.inherit();
    if (this.budget === undefined) return;
    this.mayHaveBeenSent = await this.budget.isReserved();
    // The process may have died between logging a raise and applying it.
    for (const { position, scope, answer } of this.intent.raises) if (scope) await this.budget.raise(position, answer);
  }

  private async findShortfall(call: LiveCall<Reply>): Promise<BudgetRequest | undefined> {
    const { loop, settings } = this.call;
    const asked = call.state.note?.event;
    if (asked?.kind === "BudgetExceeded" && call.hasOpenBudgetRequest()) return asked.payload;
    const crossing = call.state.attempt > 1 ? loop?.meter.test(loop.limits) : undefined;
    return crossing ?? this.budget?.reserve(call as LiveCall<unknown>, worstSpend(this.ceiling, settings.pricing));
  }

  /** An attempt that the provider may have worked on is charged the most that it can have cost. */
  private estimate(error: unknown): Spend {
    const isBillable = error === undefined ? this.mayHaveBeenSent : (this.failures.get(error)?.billable ?? true);
    return isBillable ? { ...worstSpend(this.ceiling, this.call.settings.pricing), estimated: true } : {};
  }

  private endAttempt(spend: Spend, steps: number): void {
    this.partial.clear();
    const { budget } = this;
    if (budget) this.runtime.background(() => budget.settle(spend, steps));
  }

  private remember(failure: ModelFailure): KeelsonError {
    this.failures.set(failure.error, failure);
    return failure.error;
  }

  /** The call stays open, at no charge, and is made again when the run is resumed. */
  private async block(error: KeelsonError): Promise<never> {
    this.live?.noteFailure(error);
    await this.budget?.settle({}, 0);
    return this.runtime.block(error);
  }
}

function aborted(modelId: string): KeelsonError {
  return new KeelsonError("model_aborted", {
    message: `The call to the model "${modelId}" was aborted by its caller.`,
  });
}
