import { assert } from "../log/errors.ts";
import type { Extras } from "../store/changes.ts";
import { type StoredSummary, UNFINISHED_STATUSES } from "../store/rows.ts";
import { Arrivals } from "./arrivals.ts";
import { deferred, never } from "./deferred.ts";
import type { Definition } from "./definition.ts";
import { type Block, type Identity, storeSummary } from "./detail.ts";
import { Journal } from "./journal.ts";
import type { HeldLease } from "./leases.ts";
import { type Mail, type Message, newMail, readMail } from "./mail.ts";
import { documentBlobs, identityOf } from "./new-run.ts";
import { RunView, summarize } from "./run-view.ts";
import type { Secrets } from "./secrets.ts";
import { RunTrace } from "./tracing.ts";
import type { Entry, RunResult, Summarizer, Vocabulary } from "./vocabulary.ts";

/** Why a call in flight is told to stop. `writes` says whether writes are told too. */
export interface Interruption {
  reason: unknown;
  writes: boolean;
}

export interface Tenure {
  lease: HeldLease;
  /** Called once, when the run has left this process. An error says that the store failed; a result, that it is stored. */
  gone(error?: unknown, result?: string): void;
}

// A run stays in memory while it waits for about ten times what loading it again would cost. That keeps a parent of
// many children linear, and it is about processor time, so it goes by the real clock.
const LINGER_MS_PER_ENTRY = 0.1;
const LINGER_FROM_ENTRIES = 200;
const LINGER_FOR_ALARM_MS = 100;

const SAVED = Promise.resolve();

/** A run that this process owns. Once the run has left, every method does nothing or stays pending. */
export class OwnedRun<Event = unknown> extends RunView<Event> {
  readonly secrets: Secrets;
  readonly summarizer: Summarizer<Event>;
  readonly lease: HeldLease;
  /** Calls in flight. */
  readonly calls = new Set<{ interrupt(interruption: Interruption): void }>();
  /** The process wants the run back: start nothing new, log what finishes, then `rest`. */
  stopping = false;
  /** The driver's turn is over. */
  halted = false;
  /** What reads wait for. Undefined when a call that is not a read has ended since. */
  effectsSaved: Promise<unknown> | undefined = SAVED;
  /** Called once the log has got further than where the last owner died. */
  onProgress: (() => void) | undefined;
  trace: RunTrace | undefined;
  private readonly vocabulary: Vocabulary<Event>;
  private readonly tenure: Tenure;
  private readonly journal: Journal;
  private readonly arrivals: Arrivals;
  private readonly childIds: string[] = [];
  private documents: Set<string> | undefined;
  private readonly stopListeners: (() => void)[] = [];
  private readonly haltListeners: (() => void)[] = [];
  private received: Set<number> | undefined;
  private identity: Identity;
  private summaryChanged = false;
  private hasSlot = true;
  private left = false;
  private collecting: Promise<void> | undefined;
  private nudged = false;
  private wakeFromRest: (() => void) | undefined;

  constructor(view: RunView<Event>, vocabulary: Vocabulary<Event>, tenure: Tenure) {
    super(view.services, view.row, view.history, view.segment);
    this.vocabulary = vocabulary;
    this.tenure = tenure;
    this.lease = tenure.lease;
    this.identity = view.row;
    this.secrets = this.services.secrets.forRun();
    this.summarizer = summarize(vocabulary, view.history);
    this.arrivals = new Arrivals(this.services.clock);
    this.journal = new Journal(view.row, this.services, {
      summary: (releasing) => this.storedSummary(releasing),
      lost: (error) => this.leave(error),
    });
  }

  /** The position that the next event will get. */
  get length(): number {
    return this.journal.length;
  }

  /** Buffers an event. It is on disk by the end of this event-loop turn, or as soon after as the store allows. */
  append(event: Event): Entry<Event> {
    const entry = { position: this.journal.length, atMs: this.services.clock.now(), event };
    if (this.halted) return entry;
    this.journal.append(this.vocabulary.encode(this.id, entry));
    if (this.summarizer.apply(entry)) this.summaryChanged = true;
    if (this.onProgress && this.summarizer.progress !== this.memo.crashes?.progress) {
      void this.durable().then(this.onProgress);
      this.onProgress = undefined;
    }
    return entry;
  }

  /** Joins the next commit, under the same fence. Records staged here take no `ifVersion`. */
  stage(extras: Extras): void {
    if (this.halted) return;
    if (extras.create) for (const child of extras.create) this.childIds.push(child.id);
    this.journal.stage(extras);
  }

  /** Mails a run, this one included, in the next commit. */
  send(runId: string, message: Message): void {
    this.stage({ send: [newMail(runId, message, this.services.clock.now())] });
  }

  /** Stores a definition's documents with this run's tree. */
  keepDocuments(definition: Definition): void {
    if (this.documents?.has(definition.driver.hash) || !definition.driver.documents) return;
    this.documents ??= new Set();
    this.documents.add(definition.driver.hash);
    this.stage({ blobs: documentBlobs(definition, this.row.rootId) });
  }

  /** From now on the run's row names this definition. */
  adopt(definition: Definition): void {
    this.identity = identityOf(definition, this.row.parentId === null ? undefined : this.row);
    this.memo.isParents = undefined;
    if (this.segment.source) this.memo.settings = { ...this.memo.settings, source: this.segment.source };
    this.keepDocuments(definition);
    this.saveMemo();
  }

  /** Whoever answers next, in whatever process, must not lift it. A flow's own log says how its segments are supervised. */
  keepSupervision(): void {
    const { supervise } = this.segment;
    if (supervise === undefined || supervise === this.memo.settings?.supervise || this.row.kind === "flow") return;
    this.memo.settings = { ...this.memo.settings, supervise };
    this.saveMemo();
  }

  saveMemo(): void {
    this.summaryChanged = true;
    this.stage({});
  }

  /** The barrier: resolves once everything appended and staged so far is on disk. */
  async durable(): Promise<void> {
    await this.saved();
    if (this.halted) await never();
  }

  /** The barrier alone: it may also resolve after the run has halted. */
  saved(): Promise<unknown> {
    return this.journal.barrier() ?? SAVED;
  }

  /** Hands over all mail, waiting and future, and lets alarms ring. Each piece must be passed to `consume`. */
  listen(listener: (mail: Mail) => void): void {
    this.arrivals.listen(listener);
  }

  /** Call it in the same tick as the `append` that logs the mail. */
  consume(mail: Mail): void {
    // The store has taken an answered request off its list, and a deferring answer leaves the request open.
    if (mail.type === "answer") this.summaryChanged = true;
    if (!this.halted) this.journal.stage({ consume: [mail.id] });
  }

  /** Rings at a time, here or, if the run has parked by then, by waking it. Returns a function that cancels it. */
  alarm(atMs: number, ring: () => void): () => void {
    return this.halted ? () => {} : this.arrivals.alarm(atMs, ring);
  }

  /** Reads new mail from the store. An abandon is carried out here, with no help from the driver. */
  async collectMail(): Promise<void> {
    const stored = await this.services.store.mail(this.id);
    const mail = stored.filter(({ id }) => !this.received?.has(id)).map(readMail);
    const abandon = mail.find((item) => item.type === "abandon");
    // It needs the store and may fail, so nothing counts as received: the next read must find it all again.
    if (abandon) return this.abandon(abandon.reason);
    this.received ??= new Set();
    for (const { id } of mail) this.received.add(id);
    this.arrivals.receive(mail);
  }

  /** One read serves all the mail that a commit brings. */
  collectSoon(): Promise<void> {
    this.collecting ??= Promise.resolve().then(() => {
      this.collecting = undefined;
      return this.collectMail();
    });
    return this.collecting;
  }

  /** Takes waiting mail of one type out of turn, before `listen`. */
  takeMail<Type extends Mail["type"]>(type: Type): Extract<Mail, { type: Type }> | undefined {
    return this.arrivals.take(type) as Extract<Mail, { type: Type }> | undefined;
  }

  interruptCalls(interruption: Interruption): void {
    for (const call of [...this.calls]) call.interrupt(interruption);
  }

  /** When the owner that wrote this position was found dead, if it was. */
  foundDeadAtMs(position: number): number | undefined {
    const { death } = this.memo;
    return death && position >= death.from && position < death.to ? death.atMs : undefined;
  }

  /**
   * Call it with nothing in flight and all mail consumed. It parks the run and never returns, unless mail or an alarm
   * comes first: then it hands that over and returns.
   */
  async rest(): Promise<void> {
    if (this.halted) return never();
    if (this.stopping) return this.park(0, true);
    const woken = deferred();
    this.wakeFromRest = woken.resolve;
    this.nudged = false;
    this.arrivals.pause(woken.resolve);
    if (!this.arrivals.hasAny) await this.linger(woken.promise);
    if (this.stopping) return this.park(0, true);
    if (!this.arrivals.hasAny && !this.nudged && !this.halted) {
      if (await this.journal.release({ wakeAtMs: this.arrivals.nextAlarmAtMs ?? null })) this.leave();
      else await this.collectMail();
    }
    if (!this.hasSlot && !this.halted) await this.retakeSlot();
    if (this.halted) return never();
    this.arrivals.resume();
  }

  /** Makes a `rest` return, unless it has begun to park the run. */
  nudge(): void {
    this.nudged = true;
    this.wakeFromRest?.();
  }

  /** Parks the run as blocked, with nothing appended. New mail or an explicit resume tries it again. */
  block(block: Block): Promise<never> {
    this.memo.blocked = block;
    return this.park(null, true);
  }

  /** Appends the last events and ends the run. Its result reaches the parent in the same commit. */
  finish(events: Event[], amend?: Partial<RunResult>): Promise<never> {
    if (this.halted) return never();
    for (const event of events) this.append(event);
    const logged = this.summarizer.result();
    assert(logged, "a run finished without an ending event");
    const result = amend ? { ...logged, ...amend } : logged;
    if (this.row.parentId !== null) this.send(this.row.parentId, { type: "child", childId: this.id, result });
    return this.park(null, true, JSON.stringify(result));
  }

  /** Asks the driver to give the run back, queued, at its next safe point. */
  stop(): void {
    if (this.stopping || this.halted) return;
    this.stopping = true;
    this.wakeFromRest?.();
    for (const listener of this.stopListeners) listener();
  }

  onStop(listener: () => void): void {
    this.stopListeners.push(listener);
  }

  /** For what must be let go when the driver's turn is over, however it ends. */
  onHalt(listener: () => void): void {
    if (this.halted) listener();
    else this.haltListeners.push(listener);
  }

  /** A run that is cancelled before it has begun ends with none of its code run. */
  cancelIfUnstarted(): void {
    const cancel = this.length === 1 && this.summarizer.cancel ? this.takeMail("cancel") : undefined;
    if (cancel) void this.finish(this.summarizer.cancel?.(cancel) ?? []);
  }

  /** Gives back a run that no driver has had. A worker will look at it, unless it is blocked or has ended. */
  giveBack(): void {
    const result = this.summarizer.result();
    void this.park(result || this.memo.blocked ? null : 0, true, result && JSON.stringify(result));
  }

  /** The run's first span is remembered, so that later stretches join its trace. */
  beginTrace(): void {
    const trace = RunTrace.begin(this.row, this.memo.span);
    if (trace === undefined) return;
    this.trace = trace;
    this.onHalt(() => trace.end(this.summarizer.summary(false).status));
    if (this.memo.span) return;
    this.memo.span = trace.link;
    this.saveMemo();
  }

  /** Gives the run back as it is, at once. Calls in flight are aborted, and an open write is then in doubt. */
  park(wakeAtMs: number | null, despiteMail: boolean, result?: string): Promise<never> {
    if (!this.halted) {
      this.halt();
      void this.journal.release({ wakeAtMs, despiteMail, result }).then(() => this.leave(undefined, result));
    }
    return never();
  }

  /** Forgets the run without storing anything more. If it is still ours, its lease will lapse. */
  leave(error?: unknown, storedResult?: string): void {
    if (this.left) return;
    this.left = true;
    this.halt();
    this.giveSlot();
    this.tenure.gone(error, storedResult);
  }

  private async abandon(reason: string | undefined): Promise<void> {
    const unfinished = { parentId: this.id, statuses: UNFINISHED_STATUSES, limit: Number.MAX_SAFE_INTEGER };
    for (const { id } of await this.services.store.runs(unfinished)) this.childIds.push(id);
    for (const id of new Set(this.childIds)) this.send(id, { type: "cancel", reason: "its parent was abandoned" });
    void this.finish(this.summarizer.abandon(reason));
  }

  private halt(): void {
    if (this.halted) return;
    this.halted = true;
    this.arrivals.close();
    this.wakeFromRest?.();
    if (this.calls.size > 0) {
      this.interruptCalls({ reason: new DOMException("The run has left this process.", "AbortError"), writes: true });
    }
    for (const listener of this.haltListeners) listener();
  }

  private async linger(woken: Promise<void>): Promise<void> {
    if (this.memo.blocked || this.summarizer.summary(true).requests.length > 0) return;
    const alarmInMs = (this.arrivals.nextAlarmAtMs ?? Number.POSITIVE_INFINITY) - this.services.clock.now();
    const forReplayMs = this.length < LINGER_FROM_ENTRIES ? 0 : this.length * LINGER_MS_PER_ENTRY;
    const lingerMs = Math.max(
      forReplayMs,
      alarmInMs <= LINGER_FOR_ALARM_MS && this.row.queue === null ? alarmInMs + 10 : 0,
    );
    if (lingerMs === 0) return;
    this.giveSlot();
    const timer = setTimeout(() => this.wakeFromRest?.(), lingerMs);
    await woken;
    clearTimeout(timer);
  }

  private async retakeSlot(): Promise<void> {
    await this.services.slots.take();
    this.hasSlot = true;
    if (this.left) this.giveSlot();
  }

  private giveSlot(): void {
    if (this.hasSlot) this.services.slots.give();
    this.hasSlot = false;
  }

  private storedSummary(releasing: boolean): StoredSummary | undefined {
    if (!this.summaryChanged && !releasing) return undefined;
    this.summaryChanged = false;
    const summary = this.summarizer.summary(!releasing);
    const isInterrupted = releasing && this.stopping && summary.status === "waiting";
    return storeSummary(this.identity, isInterrupted ? { ...summary, status: "queued" } : summary, this.memo);
  }
}
