import { assert, isKeelsonError, KeelsonError } from "../log/errors.ts";
import type { Change, Extras, Lease, Receipt, Refusal } from "../store/changes.ts";
import type { NewRun, RunRow, StoredEntry } from "../store/rows.ts";
import type { Store, Worker } from "../store/store.ts";
import type { Clock } from "./clock.ts";
import { Committer } from "./committer.ts";
import { type Deferred, deferred } from "./deferred.ts";
import type { Definition } from "./definition.ts";
import { Dispatcher, type Terms } from "./dispatcher.ts";
import { Feed } from "./feed.ts";
import { Leases } from "./leases.ts";
import { Lookout } from "./lookout.ts";
import { OwnedRun } from "./owned-run.ts";
import { isProvablyDead, newOwner } from "./owner.ts";
import type { Queue } from "./queues.ts";
import type { RandomSource } from "./random.ts";
import { blockFor, blockUnreadable, findDefinition, missingDefinition, noteTakeover, Trials } from "./recovery.ts";
import { Registry } from "./registry.ts";
import { RunView, readHistory, type Segment } from "./run-view.ts";
import { type SecretSource, Secrets } from "./secrets.ts";
import type { Interceptor, Services, Supervision } from "./services.ts";
import { Slots } from "./slots.ts";
import type { Vocabulary } from "./vocabulary.ts";

export interface KernelOptions {
  store: Store;
  clock: Clock;
  random: RandomSource;
  secrets: SecretSource;
  definitions: readonly Definition[];
  queues: Readonly<Record<string, Queue>>;
  leaseMs: number;
  concurrency: number;
  supervise: Supervision | undefined;
  intercept: Interceptor | undefined;
  /** Which runs are driven: all, the trees that `include` names, or none. */
  recover: boolean | "started";
  vocabularyOf(run: RunRow): Promise<Vocabulary<unknown>>;
  /** For failures that no caller is waiting to hear of. */
  report(error: unknown): void;
}

/** What to do with a run once it is owned. By default its loaded definition drives it. */
export interface Purpose {
  definition?: Definition;
  segment?: Segment;
  /** Only bring its summary up to date, carry out an abandon, and give it back. */
  tidy?: boolean;
  /** The log of a run that is born owned, which then needs no reading. */
  entries?: StoredEntry[];
}

interface Holding {
  run?: OwnedRun;
  rootId: string;
  gone: Deferred;
  /** Someone is waiting for it to be given back. */
  isWanted?: boolean;
  /** Mail came before the run was ready for it. */
  hasMail?: boolean;
}

/** Owns runs for one engine: takes them, hands them to their drivers, and lets them go. */
export class Kernel implements Services {
  readonly store: Store;
  readonly clock: Clock;
  readonly random: RandomSource;
  readonly secrets: Secrets;
  readonly leaseMs: number;
  readonly supervise: Supervision | undefined;
  readonly intercept: Interceptor | undefined;
  readonly owner = newOwner();
  readonly committer: Committer;
  readonly registry: Registry;
  readonly slots: Slots;
  readonly feed: Feed;
  readonly dispatcher: Dispatcher;
  readonly recover: KernelOptions["recover"];
  readonly queues: KernelOptions["queues"];
  readonly report: KernelOptions["report"];
  closed = false;
  /** The trees that may be driven; undefined means all. */
  private readonly roots: Set<string> | undefined;
  private readonly reserved = new Set<string>();
  private delivery: { stop(): Promise<void> } | undefined;
  private readonly options: KernelOptions;
  private readonly lease: Lease;
  private readonly leases = new Leases(this);
  private readonly lookout = new Lookout(this, {
    isHeld: (runId) => this.holdings.has(runId),
    holdsAny: () => this.holdings.size > 0,
    changed: () => void (this.delivery ?? this.dispatcher.poke()),
    mailed: (runId) => this.mailed(runId),
  });
  private readonly trials = new Trials();
  private readonly holdings = new Map<string, Holding>();
  private closing = false;

  constructor(options: KernelOptions) {
    this.options = options;
    this.store = options.store;
    this.clock = options.clock;
    this.random = options.random;
    this.secrets = new Secrets(options.secrets);
    this.leaseMs = options.leaseMs;
    this.lease = { owner: this.owner, leaseMs: this.leaseMs };
    this.supervise = options.supervise;
    this.intercept = options.intercept;
    this.recover = options.recover;
    this.queues = options.queues;
    this.report = options.report;
    this.roots = options.recover === true ? undefined : new Set();
    this.registry = new Registry(options.definitions);
    this.committer = new Committer(this.store, (change, receipt) => this.announce(change, receipt));
    this.slots = new Slots(options.concurrency, () => this.dispatcher.slotFreed());
    this.feed = new Feed(this.store, () => this.watch());
    this.dispatcher = new Dispatcher(this, {
      queues: options.queues,
      roots: this.roots,
      take: async (run, terms) => (this.reserved.has(run.id) ? "full" : this.take(run, terms)),
      tidy: (run) => this.tidy(run),
      whenGone: (runId) => this.whenGone(runId),
      report: options.report,
    });
  }

  /** Resolves once the runs that were waiting for a worker have been taken. */
  async begin(tick: Worker["tick"]): Promise<void> {
    if (this.recover !== true) return;
    await this.dispatcher.poke(true);
    if (this.registry.routes().length === 0) return;
    this.watch();
    const { dispatcher } = this;
    this.delivery = await this.store.deliver?.({
      routes: () => dispatcher.routes(),
      freeSlots: () => dispatcher.freeSlots(),
      offer: (runId) => dispatcher.offer(runId),
      tick,
    });
  }

  load(definition: Definition): void {
    if (this.registry.load(definition) && this.recover !== false) this.lookForWork();
  }

  /** Lets an engine that drives only some trees drive this one. */
  include(rootId: string): void {
    if (this.recover !== "started" || this.roots?.has(rootId)) return;
    this.roots?.add(rootId);
    this.lookForWork();
  }

  /** Keeps the dispatcher off a run, which is first given back if it is here, so that `work` can take it itself. */
  async reserve<Result>(runId: string, work: () => Promise<Result>): Promise<Result> {
    this.reserved.add(runId);
    try {
      const holding = this.holdings.get(runId);
      if (holding) holding.isWanted = true;
      holding?.run?.stop();
      await holding?.gone.promise;
      return await work();
    } finally {
      this.reserved.delete(runId);
      void this.dispatcher.poke();
    }
  }

  /** Starts to notice what other processes do. */
  private watch(): void {
    if (!this.closing) this.lookout.start();
  }

  whenGone(runId: string): Promise<void> | undefined {
    return this.holdings.get(runId)?.gone.promise;
  }

  /** Stores a new run. With a purpose and a free slot it is born owned, which saves a commit. */
  create(run: NewRun, extras: Extras, purpose?: Purpose): Promise<Refusal | undefined> {
    if (purpose && !this.closing && !this.holdings.has(run.id) && this.slots.tryTake()) {
      const storing = this.committer.submit({ type: "create", run, lease: this.lease, ...extras });
      return this.own(run, storing, { entries: run.entries, ...purpose });
    }
    const storing = this.committer.submit({ type: "create", run, ...extras });
    return storing.then((receipt) => (receipt.ok ? undefined : receipt.refusal));
  }

  claim(runs: NewRun[], born: Promise<RunRow[]>): Lease | undefined {
    const mayStart = (run: NewRun): boolean =>
      run.queue === null && this.dispatcher.mayDrive(run) && !this.holdings.has(run.id) && !this.reserved.has(run.id);
    const hasRoom = this.slots.free >= runs.length && !this.dispatcher.hasBacklog;
    if (this.closing || !hasRoom || !runs.every(mayStart)) return undefined;
    const rowsById = born.then((rows) => new Map(rows.map((row) => [row.id, row])));
    for (const run of runs) {
      this.slots.tryTake();
      const storing = rowsById.then(
        (rows): Receipt => (rows.has(run.id) ? { ok: true, run: rows.get(run.id) } : { ok: false, refusal: "exists" }),
      );
      void this.own(run, storing, { entries: run.entries });
    }
    return this.lease;
  }

  /** Acquires a run, waiting for a slot if need be. It resolves once the run is owned, not once it has been driven. */
  async take(run: RunRow, terms: Terms, purpose: Purpose = {}): Promise<Refusal | undefined> {
    if (!this.slots.tryTake()) await (purpose.tidy ? this.slots.borrow() : this.slots.take());
    if (this.closing || this.holdings.has(run.id)) {
      this.slots.give();
      return "held";
    }
    const storing = this.committer.submit({ type: "acquire", runId: run.id, lease: this.lease, ...terms });
    return this.own(run, storing, purpose);
  }

  /** Owns a run just long enough to bring its row up to date. False, with nothing done, if it has a live owner. */
  async tidy(run: RunRow, reopen = false): Promise<boolean> {
    const replacing = run.owner !== null && isProvablyDead(run.owner) ? run.owner : undefined;
    if (await this.take(run, { replacing, reopen }, { tidy: true })) return false;
    await this.whenGone(run.id);
    return true;
  }

  announce(change: Change, receipt: Receipt): void {
    if (change.type === "append") {
      this.feed.publish(change.runId, change.release ? "rest" : "log", { append: change });
      const wakeAtMs = receipt.ok && receipt.released ? change.release?.wakeAtMs : undefined;
      if (typeof wakeAtMs === "number") this.dispatcher.wakeAt(wakeAtMs);
    }
    if (change.type === "post") this.mailed(change.mail.runId);
    if (change.send) for (const mail of change.send) this.mailed(mail.runId);
    const areChildrenOwned = change.type === "append" && change.lease;
    if ((change.create && !areChildrenOwned) || (change.type === "create" && !change.lease))
      void this.dispatcher.poke();
  }

  /** Lets calls in flight finish within the grace period, then gives every run back. */
  async close(graceMs: number): Promise<void> {
    this.closing = true;
    for (const { run } of this.holdings.values()) run?.stop();
    const parkAll = (): void => {
      this.closed = true;
      for (const { run } of this.holdings.values()) void run?.park(0, true);
    };
    // Real time: the process is on its way out, whatever a test clock says.
    const timer = setTimeout(parkAll, graceMs);
    await Promise.all([this.dispatcher.stop(), this.delivery?.stop()]);
    await Promise.all([...this.holdings.values()].map(({ gone }) => gone.promise));
    clearTimeout(timer);
    await this.committer.idle();
    this.closed = true;
    this.lookout.stop();
    this.feed.fail(closedError());
  }

  /** The caller has taken a slot, and `storing` is a change that has not been sent yet. */
  private async own(
    run: Pick<RunRow, "id" | "rootId">,
    storing: Promise<Receipt>,
    purpose: Purpose,
  ): Promise<Refusal | undefined> {
    const holding: Holding = { rootId: run.rootId, gone: deferred() };
    this.holdings.set(run.id, holding);
    const askedAtMs = this.clock.now();
    try {
      const receipt = await storing;
      if (receipt.ok) void this.drive(holding, receipt, askedAtMs, purpose);
      else this.letGoUnowned(run.id);
      return receipt.ok ? undefined : receipt.refusal;
    } catch (error) {
      this.letGoUnowned(run.id);
      throw error;
    }
  }

  private async drive(holding: Holding, receipt: Receipt, askedAtMs: number, purpose: Purpose): Promise<void> {
    assert(receipt.ok && receipt.run, "an acquired run came without its row");
    const { run: row, displaced } = receipt;
    const lease = this.leases.hold(row.id, askedAtMs, () => holding.run?.leave());
    try {
      const vocabulary = await this.options.vocabularyOf(row);
      const history =
        purpose.entries?.map(({ text }) => vocabulary.decode(text)) ?? (await readHistory(this.store, row, vocabulary));
      const view = new RunView(this, row, history, purpose.segment ?? {});
      const run = new OwnedRun(view, vocabulary, { lease, gone: (error, result) => this.letGo(row.id, error, result) });
      holding.run = run;
      this.watch();
      if (!purpose.entries || holding.hasMail) await run.collectMail();
      run.cancelIfUnstarted();
      if (displaced) noteTakeover(run, displaced);
      if (purpose.tidy || holding.isWanted || this.closing) return run.giveBack();
      run.memo.blocked = undefined;
      run.keepSupervision();
      if (displaced) await this.trials.awaitTurn(run).then(() => run.durable());
      const definition = purpose.definition ?? (await findDefinition(this, row));
      if (definition === undefined) throw missingDefinition(row);
      if (run.segment.edited) run.adopt(definition);
      run.beginTrace();
      if (!run.halted) await definition.driver.drive(run);
      assert(run.halted, "a driver returned without ending or parking its run");
    } catch (error) {
      await this.giveUp(holding, row, error);
    }
  }

  private async giveUp({ run }: Holding, row: RunRow, error: unknown): Promise<void> {
    const isStoreDown = isKeelsonError(error) && /^store_(?!corrupt)/.test(error.code);
    if (run) return isStoreDown ? run.leave(error) : void run.block(blockFor(run, error));
    if (!isStoreDown) await this.committer.submit(blockUnreadable(row, error, this.clock.now())).catch(this.report);
    this.letGoUnowned(row.id, isStoreDown ? error : undefined);
  }

  private letGoUnowned(runId: string, error?: unknown): void {
    this.slots.give();
    this.letGo(runId, error);
  }

  private letGo(runId: string, error: unknown, result?: string): void {
    const holding = this.holdings.get(runId);
    assert(holding, `run ${runId} left twice`);
    this.holdings.delete(runId);
    this.leases.drop(runId);
    holding.gone.resolve();
    if (isKeelsonError(error, "store_unavailable")) this.report(error);
    else if (error !== undefined) this.feed.fail(error, [runId, holding.rootId]);
    this.feed.publish(runId, "rest", result === undefined ? undefined : { result });
    this.feed.publish(holding.rootId, "tree");
    const row = holding.run?.row;
    const isOver = holding.run?.summarizer.result() !== undefined;
    if (isOver) this.registry.unbind(runId);
    if (row?.parentId) this.feed.publish(row.parentId, "tree");
    // Its place in a queue is free; or mail came in the moment between its release and now.
    if (row && (row.queue !== null || !isOver)) void this.dispatcher.poke();
  }

  private lookForWork(): void {
    this.watch();
    void this.dispatcher.poke(true);
  }

  private mailed(runId: string): void {
    const holding = this.holdings.get(runId);
    const run = holding?.run;
    if (holding && !run) holding.hasMail = true;
    if (run && !run.halted) run.collectSoon().catch(this.report);
    else void this.dispatcher.poke();
  }
}

export function closedError(): KeelsonError {
  return new KeelsonError("engine_closed", {
    message: "The engine has been closed.",
    hint: "Its runs are safe in the store. Open a new engine to carry on.",
  });
}
