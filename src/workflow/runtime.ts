import { AsyncLocalStorage } from "node:async_hooks";
import { type Deferred, deferred, handled, never } from "../kernel/deferred.ts";
import type { Mail } from "../kernel/mail.ts";
import type { OwnedRun } from "../kernel/owned-run.ts";
import type { Divergence } from "../kernel/preview.ts";
import type { RunView } from "../kernel/run-view.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { assert, KeelsonError } from "../log/errors.ts";
import { Cancellation } from "./cancellation.ts";
import { type Behaviour, Operation, type OperationHost } from "./operation.ts";
import { PostRoom } from "./post.ts";
import { type AgentEntry, Recording } from "./recording.ts";
import { describeCommand, isSameCommand, subjectOf } from "./roles.ts";
import { SignalBuffer } from "./signal-buffer.ts";
import { Turns } from "./turns.ts";

export type Exit = { value: unknown } | { error: unknown };

/** Why the runtime has nothing more to do. */
export type Conclusion =
  | { type: "exited"; exit: Exit; cancel: { reason?: string } | undefined }
  | { type: "diverged"; divergence: Divergence }
  /** A preview has used the whole log. `next` is what the code would ask for first. */
  | { type: "replayed"; next: AgentEvent | undefined };

/** Says which runtime's step or tool the present code belongs to. It holds no state of any engine. */
const insideCall = new AsyncLocalStorage<Runtime | undefined>();

// How long replay waits for code that owes a recorded request, in case it is awaiting something that is not ours.
const PATIENCE_MS = { whileWaiting: 500, otherwise: 30_000 };

/**
 * Runs a function against an agent log: recorded requests get recorded outcomes, one at a time and in log order, and
 * past the end of the log the same requests go live.
 */
export class Runtime implements OperationHost {
  readonly view: RunView<AgentEvent>;
  readonly recording: Recording;
  readonly signals = new SignalBuffer();
  /** The whole log has been replayed, and operations are active. */
  isLive = false;
  private readonly owned: OwnedRun<AgentEvent> | undefined;
  private readonly concluded: Deferred<Conclusion> = deferred();
  private readonly turns = new Turns(() => this.turn());
  private readonly open = new Map<unknown, Operation<unknown>>();
  private readonly observers: ((entry: AgentEntry) => void)[] = [];
  private postRoom: PostRoom | undefined;
  private places = 0;
  private busy = 0;
  private exit: Exit | undefined;
  private cancel: Cancellation | undefined;
  /** The first request that could not be logged. Nothing that the code does after it counts. */
  private withheld: AgentEvent | undefined;
  private isOver = false;
  private isResting = false;
  private isHeld = false;
  private patience: NodeJS.Timeout | undefined;

  /** Without `owned` it is a preview, which ends with the log. */
  constructor(view: RunView<AgentEvent>, owned?: OwnedRun<AgentEvent>) {
    this.view = view;
    this.owned = owned;
    this.recording = new Recording(view.history);
  }

  get isOwned(): boolean {
    return this.owned !== undefined;
  }

  get post(): PostRoom {
    this.postRoom ??= new PostRoom();
    return this.postRoom;
  }

  /** For live work only. */
  get run(): OwnedRun<AgentEvent> {
    assert(this.owned, "a preview reached for a live run");
    return this.owned;
  }

  /** It stays pending if the run parks or is lost, and rejects if the run must be blocked. */
  execute(body: () => unknown): Promise<Conclusion> {
    this.owned?.onStop(() => this.turns.request());
    this.owned?.onHalt(() => this.stop());
    insideCall.run(undefined, () => void this.runBody(body));
    this.turns.request();
    return this.concluded.promise;
  }

  /** Stops the run as blocked, with nothing thrown into its code. For what only a change of setup can fix. */
  block(error: unknown): Promise<never> {
    this.stop();
    this.concluded.reject(error);
    return never();
  }

  /** Numbers the code's calls and children in the order of asking, which is the same in every replay. */
  nextPlace(): number {
    return this.places++;
  }

  /** The next recorded request, for code that must follow what an earlier execution chose. */
  peek(): AgentEvent | undefined {
    return this.recording.nextCommand?.event;
  }

  /** Sees each outcome just before the code does, live and in replay. */
  observe(observer: (entry: AgentEntry) => void): void {
    this.observers.push(observer);
  }

  /**
   * Matches a request with the log, or logs it. The entry that comes back governs, since it may be the recorded one.
   * Undefined means that this execution no longer counts.
   */
  command(build: (position: number) => AgentEvent): AgentEntry | undefined {
    this.refuseInsideCall();
    const entry = this.match(build);
    this.stir();
    return entry;
  }

  /** A request that has an outcome. `subject` is what its outcomes name, if not its position. */
  operate<Value>(
    build: (position: number) => AgentEvent,
    behave: (operation: Operation<Value>) => Behaviour,
    subject?: string,
  ): Promise<Value> {
    this.refuseInsideCall();
    try {
      if (this.cancel && !this.cancel.isDelivered && !this.exit) {
        return handled(new Promise((_resolve, reject) => this.deferToCancel(reject)));
      }
      const entry = this.match(build);
      if (entry === undefined) return never();
      const operation = new Operation<Value>(this, entry, subject ?? entry.position, this.isNew(entry));
      this.open.set(operation.subject, operation as Operation<unknown>);
      operation.behaviour = behave(operation);
      if (this.isLive && operation.isOpen) operation.behaviour.activate();
      return operation.promise;
    } finally {
      this.stir();
    }
  }

  isNew(entry: AgentEntry): boolean {
    return entry.position >= this.view.history.length;
  }

  /** Queues an outcome. `produce` runs when its turn comes, in the same tick as the append, and may decline. */
  deliver(produce: () => AgentEvent | undefined): void {
    this.turns.enqueue(() => {
      const event = produce();
      if (event) this.settle(this.run.append(event));
    });
  }

  /** Delivers no further outcome until this one is on disk and `resume` has run. */
  afterCommit(resume: () => void): void {
    this.isHeld = true;
    void this.run.durable().then(() => {
      this.isHeld = false;
      resume();
      this.turns.request();
    });
  }

  /** Live work. The run does not park while any is going on, except where it is in `pause`. */
  background(work: () => Promise<void>): void {
    this.occupy();
    work().then(
      () => this.idle(),
      (error) => this.block(error),
    );
  }

  /** Begins live work that will end with `idle` or `block`. */
  occupy(): void {
    this.busy++;
  }

  idle(): void {
    this.busy--;
    this.turns.request();
  }

  /** Waits inside `background` for mail or an alarm, during which the run may park. */
  pause<Value>(arm: (wake: (value: Value) => void) => void): Promise<Value> {
    return new Promise((resolve) => {
      let isAwake = false;
      this.idle();
      arm((value) => {
        if (isAwake) return;
        isAwake = true;
        this.busy++;
        resolve(value);
      });
    });
  }

  /** Runs a step's or tool's own code, from which the context must not be used. */
  callOut<Value>(work: () => Value): Value {
    return insideCall.run(this, work);
  }

  closed(subject: number | string): void {
    this.open.delete(subject);
  }

  deferToCancel(reject: (error: unknown) => void): void {
    this.cancel?.hold(reject);
  }

  private async runBody(body: () => unknown): Promise<void> {
    try {
      this.exit = { value: await body() };
    } catch (error) {
      this.exit = { error };
    }
    if (this.withheld === undefined) this.interruptAll(false);
    this.stir();
  }

  private match(build: (position: number) => AgentEvent): AgentEntry | undefined {
    if (this.isOver && this.isResting && !this.run.stopping) this.view.services.report(awaitedOutside(this.view.id));
    if (this.isOver || this.exit || this.withheld) return undefined;
    const recorded = this.recording.nextCommand;
    const event = build(recorded?.position ?? this.owned?.length ?? this.view.history.length);
    if (recorded === undefined && this.owned && !this.owned.stopping) return this.owned.append(event);
    if (recorded === undefined) this.withheld = event;
    else if (isSameCommand(recorded.event, event)) this.recording.useCommand();
    else this.diverge(recorded, describeCommand(event));
    return this.isOver ? undefined : recorded;
  }

  private refuseInsideCall(): void {
    if (insideCall.getStore() !== this) return;
    throw new KeelsonError("context_in_step", {
      message: "The workflow context was used inside a step or tool, whose code does not run again in a replay.",
      hint: "Make the ctx call in the workflow function, and pass its result into the step.",
    });
  }

  /** The code has done something. */
  private stir(): void {
    if (this.isResting) this.run.nudge();
    if (!this.isAtWork()) this.turns.request();
  }

  /** A turn would find nothing to do, and the end of the work will ask for one. */
  private isAtWork(): boolean {
    return this.busy > 0 && this.isLive && this.cancel === undefined;
  }

  /** After an outcome, whether a turn is needed even if the code does nothing about it. */
  private hasMoreToDo(): boolean {
    if (this.turns.hasNext || this.cancel || this.exit || this.run.stopping) return true;
    return this.open.size > 0 && this.busy === 0;
  }

  /** One move, made with all microtasks drained. It returns whether there may be another. */
  private turn(): boolean {
    if (this.isOver || this.isResting || this.isHeld) return false;
    clearTimeout(this.patience);
    if (this.open.size === 0 && !this.exit && this.cancel?.deliver()) return true;
    if (!this.isLive) return this.replay();
    if (this.turns.runNext()) return this.hasMoreToDo();
    if (this.busy > 0) return false;
    if (this.exit && this.open.size === 0 && !this.withheld) {
      this.conclude({ type: "exited", exit: this.exit, cancel: this.cancel });
    } else if (this.open.size > 0 || this.run.stopping) this.turns.ifStillIdle(() => void this.rest());
    return false;
  }

  private replay(): boolean {
    const outcome = this.recording.takeOutcome();
    const owed = this.recording.nextCommand;
    if (outcome) this.settle(outcome);
    else if (owed && this.exit) this.diverge(owed, describeExit(this.exit));
    else if (owed) {
      const patienceMs = this.open.size > 0 ? PATIENCE_MS.whileWaiting : PATIENCE_MS.otherwise;
      this.patience = setTimeout(() => this.diverge(owed, "nothing: it waits for something else first"), patienceMs);
    } else if (this.owned) this.goLive(this.owned);
    else this.conclude({ type: "replayed", next: this.withheld });
    return owed === undefined || outcome !== undefined;
  }

  private goLive(run: OwnedRun<AgentEvent>): void {
    // A cancel that is already here must not find calls under way that it could have prevented.
    const cancel = run.stopping ? undefined : run.takeMail("cancel");
    const requested = cancel && this.logCancel(cancel);
    if (requested) this.settle(run.append(requested));
    this.isLive = true;
    for (const operation of [...this.open.values()]) operation.behaviour?.activate();
    run.listen((mail) => this.receive(mail));
  }

  private receive(mail: Mail): void {
    const { run } = this;
    // Whoever takes the run next will find it.
    if (run.stopping) return;
    if (mail.type === "answer" || mail.type === "deadline" || mail.type === "child") this.post.route(mail);
    else if (mail.type === "cancel") this.deliver(() => (run.stopping ? undefined : this.logCancel(mail)));
    else if (mail.type === "signal") {
      this.deliver(() => {
        run.consume(mail);
        return { kind: "SignalReceived", payload: { name: mail.name, value: mail.value } };
      });
    } else run.consume(mail);
    this.turns.request();
  }

  private logCancel(mail: Extract<Mail, { type: "cancel" }>): AgentEvent | undefined {
    this.run.consume(mail);
    return this.cancel ? undefined : { kind: "CancelRequested", payload: { reason: mail.reason, actor: mail.actor } };
  }

  private settle(entry: AgentEntry): void {
    const { event } = entry;
    for (const observer of this.observers) observer(entry);
    if (this.cancel && event.kind === "ToolCallCompleted") {
      const intent = this.open.get(event.payload.seq)?.entry.event;
      if (intent?.kind === "ToolCallRequested") this.cancel.noteCall(intent.payload, event.payload);
    }
    if (event.kind === "SignalReceived") this.signals.receive(event.payload.name, event.payload.value);
    else if (event.kind === "CancelRequested") {
      this.cancel = new Cancellation(event.payload.reason);
      this.interruptAll(true);
    } else this.open.get(subjectOf(event))?.behaviour?.settle(event);
  }

  private interruptAll(writes: boolean): void {
    if (this.open.size === 0) return;
    for (const operation of [...this.open.values()]) {
      operation.interrupted = true;
      if (operation.behaviour?.kind === "wait") operation.reject(undefined);
      else if (this.isLive) operation.behaviour?.interrupt?.();
    }
    const reason = new DOMException(writes ? "The run was cancelled." : "The run has ended.", "AbortError");
    if (this.isLive) this.run.interruptCalls({ reason, writes });
  }

  private async rest(): Promise<void> {
    const { run } = this;
    // An alarm may have woken a call since the turn that found nothing to do.
    if (this.busy > 0) return;
    if (!run.stopping) for (const mail of this.post.takeUnclaimed()) run.consume(mail);
    this.isResting = true;
    await run.rest().catch((error) => this.block(error));
    this.isResting = false;
    this.turns.request();
  }

  private diverge({ position, event }: AgentEntry, requested: string): void {
    this.conclude({ type: "diverged", divergence: { position, recorded: describeCommand(event), requested } });
  }

  private conclude(conclusion: Conclusion): void {
    this.stop();
    this.concluded.resolve(conclusion);
  }

  private stop(): void {
    this.isOver = true;
    clearTimeout(this.patience);
  }
}

function describeExit(exit: Exit): string {
  return "error" in exit ? `nothing: it threw ${String(exit.error)}` : "nothing: it returned";
}

function awaitedOutside(runId: string): KeelsonError {
  return new KeelsonError("awaited_outside_context", {
    message: `Run ${runId} parked while its code was awaiting something other than its context, and that branch is lost until it wakes.`,
    hint: "Put timers and I/O in ctx.sleep or ctx.step.",
  });
}
