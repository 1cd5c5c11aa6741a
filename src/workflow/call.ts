import { type Abort, type AttemptPlan, beginAttempt, type Ending } from "../kernel/attempt.ts";
import { backoffMs, type Effect, type Fate, type RetryPolicy } from "../kernel/effect.ts";
import { isNotApplied } from "../kernel/effect-errors.ts";
import type { Mail } from "../kernel/mail.ts";
import type { SpanPlan } from "../kernel/tracing.ts";
import type { AgentEvent, EventOf, PayloadOf } from "../log/agent/events.ts";
import { formatTime } from "../log/agent/time.ts";
import { describeError } from "../log/errors.ts";
import type { Json } from "../log/json/value.ts";
import { toWire } from "../log/value-codec.ts";
import { applyNote, type CallState, firstAttempt } from "./call-state.ts";
import { settleDoubt } from "./doubt.ts";
import type { Behaviour, Operation } from "./operation.ts";
import { requestId } from "./requests.ts";
import type { Runtime } from "./runtime.ts";

export type Spend = Pick<PayloadOf<"AttemptFailed">, "usage" | "cost_usd" | "estimated">;

export interface Failure {
  error: unknown;
  kind: "handler" | "invalid_input" | "output_serialization" | "cancelled";
  /** It is known that nothing happened. */
  notApplied: boolean;
  /** The last attempt was under way when it ended, and no note has charged it yet. */
  wasSent?: boolean;
  settledBy?: string;
}

/** What is particular to one kind of call. Everything here runs live only. */
export interface CallPlan<Value> {
  effect: Effect | "model";
  label: string;
  timeoutMs: number;
  retry?: RetryPolicy | undefined;
  /** Runs once, before anything else. */
  prepare?(): Promise<unknown> | undefined;
  /** Runs before each attempt. It may wait, through the call, and it may end the call by giving its last event. */
  admit?(call: LiveCall<Value>): Promise<AgentEvent | undefined> | AgentEvent | undefined;
  execute(abort: Abort, attempt: number): Value | PromiseLike<Value>;
  span?(attempt: number): SpanPlan<Value>;
  /** The least wait before another attempt, or false if this error must not be retried. */
  retryAfterMs?(error: unknown): number | false;
  /** What a model attempt that gave no answer is charged. `error` is undefined when its process died. */
  charge?(error: unknown): Spend;
  /** For a write in doubt: proof that it was never sent. */
  wasNeverSent?(): Promise<boolean>;
  reconcile?: {
    afterMs: number;
    probe(abort: Abort, attempt: number): Fate<Value> | PromiseLike<Fate<Value>>;
  };
  completed(value: Value, settledBy?: string): AgentEvent;
  failed(failure: Failure, attempts: number): AgentEvent;
  /** Runs in the tick in which the last event is appended, to stage what must be stored with it. */
  logging?(event: AgentEvent): void;
}

/** The behaviour of an operation that is a call. `settle` turns its last event into what the code gets. */
export function callBehaviour<Value, Result>(
  runtime: Runtime,
  operation: Operation<Result>,
  plan: () => CallPlan<Value>,
  settle: Behaviour["settle"],
): Behaviour {
  let call: LiveCall<Value> | undefined;
  return {
    kind: "work",
    settle,
    interrupt: () => call?.wake?.(),
    activate() {
      call = new LiveCall(runtime, operation as Operation<unknown>, plan());
      call.start();
    },
  };
}

class CallAttempt<Value> implements AttemptPlan<Value> {
  readonly effect: Effect | "model";
  readonly label: string;
  readonly position: number;
  readonly deadlineAtMs: number;
  private readonly plan: CallPlan<Value>;
  private readonly number: number;

  constructor(plan: CallPlan<Value>, state: CallState, deadlineAtMs: number) {
    this.effect = plan.effect;
    this.label = plan.label;
    this.position = state.sentAt.position;
    this.deadlineAtMs = deadlineAtMs;
    this.plan = plan;
    this.number = state.attempt;
  }

  execute(abort: Abort): Value | PromiseLike<Value> {
    return this.plan.execute(abort, this.number);
  }

  span(): SpanPlan<Value> | undefined {
    return this.plan.span?.(this.number);
  }
}

/** Takes one open call to its end: attempts, durable back-off and doubt. */
export class LiveCall<Value> {
  readonly runtime: Runtime;
  readonly plan: CallPlan<Value>;
  readonly seq: number;
  state: CallState;
  /** Ends a wait that an interruption should cut short. */
  wake: (() => void) | undefined;
  /** Mail that the call's next event accounts for. */
  mail: Mail | undefined;
  private readonly operation: Operation<unknown>;
  /** The logged attempt is this process's own, and has not gone out yet. */
  private mayDispatch: boolean;
  /** The position of the budget request that was last answered here. */
  private answered: number | undefined;

  constructor(runtime: Runtime, operation: Operation<unknown>, plan: CallPlan<Value>) {
    this.runtime = runtime;
    this.operation = operation;
    this.plan = plan;
    this.seq = operation.entry.position;
    this.state = runtime.recording.notesOf(this.seq).reduce(applyNote, firstAttempt(operation.entry));
    this.mayDispatch = operation.isNew;
  }

  get interrupted(): boolean {
    return this.operation.interrupted;
  }

  start(): void {
    this.runtime.occupy();
    try {
      const preparing = this.plan.prepare?.();
      this.after(
        preparing?.then(() => undefined),
        this.proceed,
      );
    } catch (error) {
      void this.runtime.block(error);
    }
  }

  note(event: AgentEvent): void {
    this.consumeMail();
    this.state = applyNote(this.state, this.runtime.run.append(event));
    this.mayDispatch = false;
  }

  /** Waits durably until a time, or until the call is interrupted. */
  async sleepUntil(atMs: number): Promise<void> {
    if (this.interrupted) return;
    let disarm: (() => void) | undefined;
    await this.runtime.pause<void>((wake) => {
      this.wake = wake;
      disarm = this.runtime.run.alarm(atMs, wake);
    });
    disarm?.();
  }

  /** Notes, once, that the call waits for something that others hold. Follow it with `sleepUntil`. */
  waitFor(holder: string): void {
    const last = this.state.note?.event;
    if (last?.kind === "CallWaiting" && last.payload.holder === holder) return;
    this.note({ kind: "CallWaiting", payload: { seq: this.seq, holder } });
  }

  /**
   * Parks the call on a budget until a person answers, and gives the answer once it is logged and observed. A request
   * that an earlier owner left open is taken up instead. Undefined means that the call was interrupted.
   */
  async askForBudget(request: Omit<PayloadOf<"BudgetExceeded">, "call">): Promise<PayloadOf<"Resumed"> | undefined> {
    const { runtime } = this;
    if (!this.hasOpenBudgetRequest()) this.note({ kind: "BudgetExceeded", payload: { ...request, call: this.seq } });
    const { event, position: seq } = this.state.note ?? this.operation.entry;
    return runtime.pause((wake) => {
      this.wake = () => wake(undefined);
      if (this.interrupted) return wake(undefined);
      runtime.post.expect(requestId(event, seq), (mail) =>
        runtime.deliver(() => {
          runtime.run.consume(mail);
          if (mail.type !== "answer") return undefined;
          const resumed: EventOf<"Resumed"> = {
            kind: "Resumed",
            payload: { input: mail.answer, seq, actor: mail.actor },
          };
          this.answered = seq;
          wake(resumed.payload);
          return resumed;
        }),
      );
    });
  }

  hasOpenBudgetRequest(): boolean {
    const { note } = this.state;
    if (note?.event.kind !== "BudgetExceeded" || this.answered === note.position) return false;
    const later = this.runtime.view.history.slice(note.position);
    return !later.some(({ event }) => event.kind === "Resumed" && event.payload.seq === note.position);
  }

  /** Ends the call with a failure. */
  fail(failure: Failure): AgentEvent {
    const { attempt, phase } = this.state;
    return this.plan.failed(failure, phase === "unsent" ? attempt - 1 : attempt);
  }

  /** An attempt that certainly did not take effect is followed by another, if the policy allows. */
  retryOrFail(error: unknown): AgentEvent | undefined {
    const { plan, state } = this;
    const leastMs = isNotApplied(error) && error.retry === false ? false : (plan.retryAfterMs?.(error) ?? 0);
    const waitMs = backoffMs(plan.retry, state.failures + 1);
    if (leastMs === false || waitMs === undefined || this.interrupted) {
      return this.fail({
        error,
        kind: "handler",
        notApplied: plan.effect === "write" || isNotApplied(error),
        wasSent: true,
      });
    }
    const retry_at = formatTime(this.runtime.view.services.clock.now() + Math.max(waitMs, leastMs));
    this.noteFailure(error, { retry_at, ...plan.charge?.(error) });
    return undefined;
  }

  noteFailure(error: unknown, more: Partial<PayloadOf<"AttemptFailed">> = {}): void {
    const payload = { seq: this.seq, attempt: this.state.attempt, error: encodeThrown(this.runtime, error), ...more };
    this.note({ kind: "AttemptFailed", payload });
  }

  private consumeMail(): void {
    if (this.mail) this.runtime.run.consume(this.mail);
    this.mail = undefined;
  }

  // The loop of attempts. It is not an async function, whose promises would be a tenth of what a step costs.

  private after<Result>(result: Result | Promise<Result>, next: (this: LiveCall<Value>, result: Result) => void): void {
    if (result instanceof Promise)
      result.then((late) => next.call(this, late)).catch((error) => this.runtime.block(error));
    else next.call(this, result);
  }

  /** `last` is the event that ends the call, once there is one. */
  private proceed(last: AgentEvent | undefined): void {
    const { runtime, state } = this;
    if (last) this.finish(last);
    // An intent that this process logged must go out even now, or the next owner would be left in doubt.
    else if (runtime.run.stopping && !this.mayDispatch) runtime.idle();
    else if (!this.mayDispatch && state.phase !== "unsent") this.after(this.recover(), this.proceed);
    else if ((state.retryAtMs ?? 0) <= runtime.view.services.clock.now()) this.admit();
    else this.after(this.sleepUntil(Number(state.retryAtMs)), this.admit);
  }

  private admit(): void {
    this.after(this.interrupted ? undefined : this.plan.admit?.(this), this.sendUnless);
  }

  private sendUnless(instead: AgentEvent | undefined): void {
    const isStopped = this.state.phase === "unsent" && this.runtime.run.stopping;
    if (instead) this.finish(instead);
    else if (this.interrupted) this.finish(this.cancelled(false));
    else if (isStopped) this.runtime.idle();
    else this.send();
  }

  private send(): void {
    const { runtime, plan } = this;
    if (this.state.phase === "unsent") {
      this.note({ kind: "AttemptStarted", payload: { seq: this.seq, attempt: this.state.attempt } });
    }
    this.mayDispatch = false;
    const { sentAt } = this.state;
    // A write's deadline must follow from the log, because a later owner counts from it.
    const deadlineAtMs = (plan.effect === "write" ? sentAt.atMs : runtime.view.services.clock.now()) + plan.timeoutMs;
    beginAttempt(runtime.run, new CallAttempt(plan, this.state, deadlineAtMs), (ending) => {
      try {
        this.after(this.conclude(ending), this.proceed);
      } catch (error) {
        void runtime.block(error);
      }
    });
  }

  private finish(event: AgentEvent): void {
    this.runtime.deliver(() => {
      this.consumeMail();
      this.plan.logging?.(event);
      return event;
    });
    this.runtime.idle();
  }

  private conclude(ending: Ending<Value>): Promise<AgentEvent | undefined> | AgentEvent | undefined {
    if (ending.ended === "returned") return this.plan.completed(ending.value);
    if (ending.ended === "interrupted") return this.cancelled(ending.sent);
    const { error } = ending;
    if (ending.ended === "failed" && ending.certain) return this.retryOrFail(error);
    if (ending.ended === "failed" && !this.plan.reconcile)
      return this.fail({ error, kind: "handler", notApplied: false });
    return settleDoubt(this, { reason: describeError(error), error: encodeThrown(this.runtime, error) });
  }

  /** For an attempt that an earlier owner began. */
  private async recover(): Promise<AgentEvent | undefined> {
    const { plan, state } = this;
    const cutOff = "its process stopped while it was in flight";
    if (plan.effect === "model") this.noteFailure(cutOff, plan.charge?.(undefined));
    else if (plan.effect !== "write") this.mayDispatch = true;
    else return settleDoubt(this, { reason: cutOff, error: state.error });
    return undefined;
  }

  private cancelled(wasSent: boolean): AgentEvent {
    const error = `${this.plan.label} was stopped, because its run was cancelled or had ended.`;
    return this.fail({ error, kind: "cancelled", notApplied: this.plan.effect === "write", wasSent });
  }
}

/** Whatever was thrown, in wire form and without secrets. It never throws. */
export function encodeThrown(runtime: Runtime, error: unknown): Json {
  try {
    return runtime.run.secrets.redact(toWire(error));
  } catch {
    return runtime.run.secrets.redactText(describeError(error));
  }
}
