import { KeelsonError } from "../log/errors.ts";
import type { Effect } from "./effect.ts";
import { isNotApplied, leavesDoubt, NotApplied } from "./effect-errors.ts";
import type { Interruption, OwnedRun } from "./owned-run.ts";
import type { AttemptSpan, SpanPlan } from "./tracing.ts";

export type Abort = { readonly signal: AbortSignal };

export interface AttemptPlan<Value> {
  /** A model call is repeatable like a read, but costs money, so it waits for the barrier. */
  effect: Effect | "model";
  /** Names the call in a timeout error. */
  label: string;
  deadlineAtMs: number;
  position?: number;
  /** Asked for only when the app traces. */
  span?(): SpanPlan<Value> | undefined;
  /** The signal is made on first use, because most calls never ask for it. */
  execute(attempt: Abort & { send: Send }): Value | PromiseLike<Value>;
  /** `execute` commits notes of its own, and puts only the part that reaches the world through `send`. */
  marksSend?: boolean;
}

export type Send = <Result>(go: () => Result | PromiseLike<Result>) => Result | PromiseLike<Result>;

export type Ending<Value> =
  | { ended: "returned"; value: Value }
  /** For a write, `certain` says that it did not happen. Any other call can always be made again. */
  | { ended: "failed"; error: unknown; certain: boolean }
  /** A write that timed out, was aborted or lost its connection. */
  | { ended: "inDoubt"; error: unknown }
  /** Interrupted, and either never sent or not a write. */
  | { ended: "interrupted"; reason: unknown; sent: boolean };

/**
 * The middle of the effect protocol, after the caller has appended its intent: barrier, a last check of lease and
 * deadline, dispatch. It stays pending if the run leaves this process.
 */
export function attempt<Value>(run: OwnedRun, plan: AttemptPlan<Value>): Promise<Ending<Value>> {
  return new Promise((resolve) => beginAttempt(run, plan, resolve));
}

/** The same without a promise. `ended` must not throw, and is never called before this has returned. */
export function beginAttempt<Value>(
  run: OwnedRun,
  plan: AttemptPlan<Value>,
  ended: (ending: Ending<Value>) => void,
): void {
  if (!run.halted) new Attempt(run, plan, ended).start();
}

class Attempt<Value> {
  private readonly run: OwnedRun;
  private readonly plan: AttemptPlan<Value>;
  private readonly resolve: (ending: Ending<Value>) => void;
  private controller: AbortController | undefined;
  private aborted: { reason: unknown } | undefined;
  private disarm: (() => void) | undefined;
  private span: AttemptSpan<Value> | undefined;
  private sent = false;
  private ended = false;

  constructor(run: OwnedRun, plan: AttemptPlan<Value>, resolve: (ending: Ending<Value>) => void) {
    this.run = run;
    this.plan = plan;
    this.resolve = resolve;
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.aborted) this.controller.abort(this.aborted.reason);
    return this.controller.signal;
  }

  start(): void {
    const { run } = this;
    run.calls.add(this);
    // A read needs no barrier for its own sake, but one that kills the process must not lose the write before it.
    if (this.plan.effect === "read") run.effectsSaved ??= run.saved();
    const barrier = (this.plan.effect === "read" && run.effectsSaved) || run.saved();
    void barrier.then(() => this.dispatch());
  }

  interrupt({ reason, writes }: Interruption): void {
    const isWrite = this.plan.effect === "write";
    if (isWrite && !writes) return;
    this.abort(reason);
    // A write that is under way may still report what happened, so it is heard until its deadline.
    if (!isWrite || !this.sent || this.run.halted) this.end({ ended: "interrupted", reason, sent: this.sent });
  }

  private dispatch(): void {
    const { run, plan } = this;
    if (this.ended || run.halted) return;
    const { clock } = run.services;
    const nowMs = clock.now();
    if (nowMs >= run.lease.untilMs) {
      void run.lease.renew().then((isHeld) => (isHeld ? this.dispatch() : run.leave()));
    } else if (nowMs >= plan.deadlineAtMs) {
      const error = new NotApplied(`${plan.label} reached its deadline before it could be sent.`);
      this.end({ ended: "failed", error, certain: true });
    } else {
      this.sent = true;
      this.execute();
    }
  }

  private execute(): void {
    try {
      const result = this.call();
      if (isThenable(result)) this.hear(result);
      else this.end({ ended: "returned", value: result });
    } catch (error) {
      this.fail(error);
    }
  }

  private hear(result: PromiseLike<Value>): void {
    const { clock } = this.run.services;
    const leftMs = this.plan.deadlineAtMs - clock.now();
    if (!this.ended) this.disarm = clock.setTimer(leftMs, () => this.timeOut(), "deadline");
    Promise.resolve(result).then(
      (value) => this.end({ ended: "returned", value }),
      (error) => this.fail(error),
    );
  }

  private fail(error: unknown): void {
    const certain = this.plan.effect !== "write" || isNotApplied(error);
    if (certain && this.aborted) this.end({ ended: "interrupted", reason: this.aborted.reason, sent: true });
    else if (!certain && (this.aborted || leavesDoubt(error))) this.end({ ended: "inDoubt", error });
    else this.end({ ended: "failed", error, certain });
  }

  get send(): Send {
    const { run } = this;
    const { effect, label, position } = this.plan;
    const { intercept } = run.services;
    return (go) => (intercept ? intercept({ runId: run.id, effect, label, position, length: run.length }, go) : go());
  }

  private call(): Value | PromiseLike<Value> {
    const { plan, run } = this;
    if (!run.trace && !run.services.intercept) return plan.execute(this);
    const described = run.trace && plan.span?.();
    this.span = described && run.trace?.attempt(described);
    const go = (): Value | PromiseLike<Value> =>
      this.span ? this.span.within(() => plan.execute(this)) : plan.execute(this);
    return plan.marksSend ? go() : this.send(go);
  }

  private timeOut(): void {
    const error = new KeelsonError("timeout", {
      message: `${this.plan.label} timed out.`,
      hint: "If it needs longer, raise its timeout.",
    });
    this.end(this.plan.effect === "write" ? { ended: "inDoubt", error } : { ended: "failed", error, certain: true });
    this.abort(error);
  }

  private abort(reason: unknown): void {
    this.aborted ??= { reason };
    this.controller?.abort(reason);
  }

  private end(ending: Ending<Value>): void {
    if (this.ended) return;
    this.ended = true;
    this.disarm?.();
    this.span?.end(ending.ended === "returned" ? ending : { errorType: ending.ended });
    this.run.calls.delete(this);
    if (this.plan.effect !== "read") this.run.effectsSaved = undefined;
    if (!this.run.halted) this.resolve(ending);
  }
}

function isThenable<Value>(result: Value | PromiseLike<Value>): result is PromiseLike<Value> {
  return typeof (result as PromiseLike<Value> | undefined)?.then === "function";
}
