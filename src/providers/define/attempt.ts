import type { ActionRequest, SessionRequest } from "../../flow/provider.ts";
import { DEFAULT_TIMEOUT_MS } from "../../kernel/effect.ts";
import type { ActionOutcome, AssetRef, Execution } from "../../log/flow/events.ts";
import type { Json } from "../../log/json/value.ts";
import type { Assets } from "./assets.ts";
import type { Action, ActionCall } from "./definition.ts";

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Host<Target> {
  request: SessionRequest;
  target: Target;
  assets: Assets;
}

export function timeoutOf<Target>(action: Action<Target> | undefined, request: ActionRequest): number {
  const limits = [request.actionTimeoutMs, action?.timeoutMs?.(request.arguments)].filter(Number.isFinite) as number[];
  return limits.length === 0 ? DEFAULT_TIMEOUT_MS : Math.min(...limits, LONGEST_TIMER_MS);
}

/** One go at an action or at its probe: its deadline, and what it reports along the way. */
export class Attempt<Target> {
  readonly call: ActionCall<Target>;
  readonly timeoutMs: number;
  readonly #startedAtMs = Date.now();
  readonly #evidence: AssetRef[] = [];
  readonly #cleanUps: (() => Promise<void>)[] = [];
  readonly #cancel: AbortSignal;
  readonly #controller = new AbortController();
  #execution: Execution | undefined;

  constructor(host: Host<Target>, action: Action<Target>, request: ActionRequest, cancel: AbortSignal) {
    const { arguments: _args, ...about } = request;
    this.timeoutMs = timeoutOf(action, request);
    this.#cancel = cancel;
    const { runId, deviceId, memory } = host.request;
    this.call = {
      ...about,
      runId,
      deviceId,
      memory,
      redact: (value) => host.request.redact(value),
      secret: (name) => host.request.secret(name),
      target: host.target,
      signal: this.#controller.signal,
      deadlineAtMs: this.#startedAtMs + this.timeoutMs,
      attach: (content, mediaType) => {
        const asset = host.assets.add(content, mediaType);
        this.#evidence.push(asset);
        return asset;
      },
      report: (execution) => {
        this.#execution = execution;
      },
      onAbort: (cleanUp) => void this.#cleanUps.push(cleanUp),
    };
  }

  /** Rejects at the deadline or on cancel, even when the work ignores its signal. */
  async within<Result>(work: () => Result | PromiseLike<Result>): Promise<Result> {
    const { signal } = this.#controller;
    const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    const cancel = (): void => this.#controller.abort(this.#cancel.reason);
    const expire = (): void => this.#controller.abort(new DOMException("The deadline passed.", "TimeoutError"));
    const timer = setTimeout(expire, this.timeoutMs);
    this.#cancel.addEventListener("abort", cancel);
    if (this.#cancel.aborted) cancel();
    try {
      return await Promise.race([aborted, signal.aborted ? aborted : (async () => work())()]);
    } finally {
      clearTimeout(timer);
      this.#cancel.removeEventListener("abort", cancel);
      if (signal.aborted) await Promise.allSettled(this.#cleanUps.map((cleanUp) => cleanUp()));
    }
  }

  succeeded(output: unknown): ActionOutcome {
    const result = {
      callId: this.call.callId,
      startedAtMs: this.#startedAtMs,
      finishedAtMs: Date.now(),
      output: this.call.redact(JSON.parse(JSON.stringify(output) ?? "null") as Json),
      evidence: this.#evidence,
      ...(this.#execution && { execution: this.#execution }),
    };
    return { outcome: "succeeded", result };
  }
}
