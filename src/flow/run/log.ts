import { deferred } from "../../kernel/deferred.ts";
import type { Mail } from "../../kernel/mail.ts";
import type { OwnedRun } from "../../kernel/owned-run.ts";
import type { RunView } from "../../kernel/run-view.ts";
import type { FlowPayload, RunPath } from "../../log/flow/events.ts";
import { toResponse } from "./answers.ts";
import { Interrupt, REASONS } from "./interrupt.ts";
import { Progress } from "./progress.ts";
import type { Question } from "./span.ts";
import { type FlowEntry, toFlowEvent } from "./vocabulary.ts";

/** A wait up to this long keeps the run and its sessions in memory, so that a page survives a retry's back-off. */
const LONGEST_HELD_WAIT_MS = 60_000;

export function progressOf(run: RunView<FlowEntry>): Progress {
  const progress = new Progress();
  for (const entry of run.history) progress.apply(toFlowEvent(run.id, entry));
  return progress;
}

/** An owned run as the runner uses it: appends that keep `progress` current, mail, and ways to wait. */
export class FlowLog {
  readonly run: OwnedRun<FlowEntry>;
  readonly progress: Progress;
  /** Mail that has come and is not yet accounted for. */
  #mail: Mail[] = [];
  #root: RunPath;
  #nudge = (): void => {};

  constructor(run: OwnedRun<FlowEntry>) {
    this.run = run;
    this.progress = progressOf(run);
    this.#root = run.history.findLast(({ event }) => event.runPath.length === 1)?.event.runPath ?? [];
    run.listen((mail) => this.#receive(mail));
    run.onStop(() => this.#nudge());
  }

  get nowMs(): number {
    return this.run.services.clock.now();
  }

  get root(): RunPath {
    return this.#root;
  }

  append(runPath: RunPath, payload: FlowPayload): void {
    if (payload.type === "runResumed") this.#root = runPath;
    this.progress.apply(toFlowEvent(this.run.id, this.run.append({ runPath, payload })));
  }

  find<Type extends Mail["type"]>(
    type: Type,
    test: (mail: MailOf<Type>) => boolean = () => true,
  ): MailOf<Type> | undefined {
    return this.#mail.find((mail): mail is MailOf<Type> => mail.type === type && test(mail as MailOf<Type>));
  }

  /** Call it in the same tick as the append that accounts for the mail. */
  consume(mail: Mail): void {
    this.#mail = this.#mail.filter((held) => held !== mail);
    this.run.consume(mail);
  }

  /** Forgets the requests that a suspension has fulfilled or made pointless. */
  consumeAll(type: Mail["type"]): void {
    for (const mail of this.#mail) if (mail.type === type) this.consume(mail);
  }

  get cancel(): { reason?: string } | undefined {
    return this.progress.deferred.cancel ?? this.find("cancel");
  }

  get isCancelled(): boolean {
    return this.cancel !== undefined;
  }

  get isStopRequested(): boolean {
    return this.progress.deferred.stop || this.find("stop") !== undefined;
  }

  /** Goes before anything new is begun. */
  throwIfCancelled(): void {
    if (this.isCancelled) throw new Interrupt("cancel");
  }

  /** Parks the run until mail or an alarm makes the condition true. It returns only if that happens in this process. */
  async restUntil(condition: () => boolean): Promise<void> {
    while (!condition()) {
      const cancel = this.find("cancel");
      if (cancel && !this.progress.deferred.cancel) this.#defer(REASONS.cancelDeferredPrefix + (cancel.reason ?? ""));
      if (this.find("stop") && !this.progress.deferred.stop) this.#defer(REASONS.stopDeferred);
      for (const mail of this.#mail) this.consume(mail);
      await this.run.rest();
    }
  }

  /** The time follows from the log, so a wait that a crash interrupts goes on for what is left of it. */
  async sleepUntil(atMs: number, endsEarly = (): boolean => this.isCancelled): Promise<void> {
    let isDue = this.nowMs >= atMs;
    if (isDue) return;
    const disarm = this.run.alarm(atMs, () => {
      isDue = true;
      this.#nudge();
    });
    const isOver = (): boolean => isDue || endsEarly();
    while (atMs - this.nowMs <= LONGEST_HELD_WAIT_MS && !isOver() && !this.run.stopping) {
      const nudged = deferred();
      this.#nudge = nudged.resolve;
      await nudged.promise;
    }
    await this.restUntil(isOver);
    disarm();
  }

  /** Mail must be consumed before a run parks, so a request that has to wait is kept in the log. */
  #defer(reason: string): void {
    this.append(this.#root, { type: "runSuspended", reason });
  }

  #receive(mail: Mail): void {
    this.#mail.push(mail);
    if (mail.type === "answer") this.#logAnswer(mail);
    if (mail.type === "cancel") this.run.interruptCalls({ reason: cancellation(), writes: true });
    this.#nudge();
  }

  #logAnswer(mail: MailOf<"answer">): void {
    this.consume(mail);
    const response = responseTo(this.progress.pending, mail);
    if (response) this.append(response.runPath, response.payload);
  }
}

/** The event that logs an answer, unless its question has been withdrawn. */
export function responseTo(question: Question | undefined, mail: MailOf<"answer">): FlowEntry | undefined {
  if (question?.request.requestId !== mail.request) return undefined;
  const { requestId, purpose } = question.request;
  const response = toResponse(question.path, mail.answer);
  return {
    runPath: question.path,
    payload: { type: "humanResponded", requestId, purpose, response, actor: mail.actor ?? "api" },
  };
}

type MailOf<Type> = Extract<Mail, { type: Type }>;

function cancellation(): Error {
  return new DOMException("The run was cancelled.", "AbortError");
}
