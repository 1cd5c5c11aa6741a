import { hash } from "node:crypto";
import type { Kernel } from "../kernel/kernel.ts";
import { readInbox } from "./list.ts";
import { describeRun, type RunRequest, type RunState } from "./state.ts";
import { eachRun } from "./tree.ts";

/** A run needs a person: to answer `request`, or without one, because it is blocked. */
export interface Notice {
  /** The same in every attempt and in every process. */
  id: string;
  run: RunState;
  request?: RunRequest;
}

export interface Recipient {
  /** Processes that give the same address share the work, and each notice is delivered by one of them. */
  address: string;
  /** Throws unless the notice was taken. The signal aborts when the attempt has had its time. */
  deliver(notice: Notice, signal: AbortSignal): Promise<void>;
}

/** The record of one notice. No `nextAtMs` means delivered. */
interface Progress {
  attempts: number;
  nextAtMs?: number;
}

const ATTEMPT_MS = 10_000;
/** How long an attempt keeps others off, should its process die. */
const CLAIM_MS = 60_000;
const FIRST_RETRY_MS = 5000;
const LONGEST_RETRY_MS = 3_600_000;
/** An owner that dies leaves its write in doubt without any commit. */
const RESCAN_MS = 30_000;
const SHORTEST_PAUSE_MS = 100;
const PAUSE_PER_SCAN = 20;
const MOST_AT_ONCE = 8;

/**
 * Tells a recipient once of everything that needs a person. What is owed is worked out from the runs themselves, so
 * nothing is missed while no notifier runs; the store keeps only how far each delivery has got.
 */
export class Notifier {
  readonly #kernel: Kernel;
  readonly #recipient: Recipient;
  readonly #unwatch: () => void;
  readonly #senders = new Set<Promise<void>>();
  /** What the latest scan found due and no sender has taken yet, oldest last. */
  #queue: Notice[] = [];
  /** When each open notice next needs a look. It saves reading their records on every scan. */
  #dueAtMs = new Map<string, number>();
  #nextScanAtMs = 0;
  #turn: Promise<void>;
  #timer: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor(kernel: Kernel, recipient: Recipient) {
    this.#kernel = kernel;
    this.#recipient = recipient;
    this.#unwatch = kernel.store.watch(() => this.#scanBy(0));
    this.#turn = this.#takeTurn();
  }

  /** Lets attempts in flight finish, so that their outcome is stored. */
  async stop(): Promise<void> {
    if (!this.#isStopped) this.#unwatch();
    this.#isStopped = true;
    clearTimeout(this.#timer);
    await this.#turn;
    await Promise.all(this.#senders);
  }

  #scanBy(atMs: number): void {
    this.#nextScanAtMs = Math.min(this.#nextScanAtMs, atMs);
  }

  async #takeTurn(): Promise<void> {
    const startedMs = performance.now();
    if (this.#kernel.clock.now() >= this.#nextScanAtMs) await this.#scan().catch((error) => this.#report(error));
    if (this.#isStopped) return;
    // The pause grows with the inbox, so that a large one takes no more than a twentieth of the process.
    const pauseMs = Math.max(SHORTEST_PAUSE_MS, (performance.now() - startedMs) * PAUSE_PER_SCAN);
    this.#timer = setTimeout(() => {
      if (this.#kernel.closed) void this.stop();
      else this.#turn = this.#takeTurn();
    }, pauseMs);
  }

  async #scan(): Promise<void> {
    const nowMs = this.#kernel.clock.now();
    this.#nextScanAtMs = nowMs + RESCAN_MS;
    const notices = await this.#openNotices();
    this.#dueAtMs = new Map(notices.map(({ id }) => [id, this.#dueAtMs.get(id) ?? 0]));
    for (const atMs of this.#dueAtMs.values()) if (atMs > nowMs) this.#scanBy(atMs);
    this.#queue = notices.filter(({ id }) => Number(this.#dueAtMs.get(id)) <= nowMs).reverse();
    while (this.#senders.size < MOST_AT_ONCE && this.#queue.length > 0 && !this.#isStopped) {
      const sender: Promise<void> = this.#sendQueued().then(() => void this.#senders.delete(sender));
      this.#senders.add(sender);
    }
  }

  async #openNotices(): Promise<Notice[]> {
    const idOf = (run: RunState, what: string): string =>
      `msg_${hash("sha256", JSON.stringify([this.#recipient.address, run.id, run.createdAtMs, what])).slice(0, 32)}`;
    const inbox = await readInbox(this.#kernel);
    const notices: Notice[] = inbox.map(({ run, request }) => ({ id: idOf(run, request.id), run, request }));
    for await (const row of eachRun(this.#kernel.store, { statuses: ["blocked"] })) {
      const run = describeRun(row);
      if (!run.imported) notices.push({ id: idOf(run, `blocked ${run.length} ${run.blocked?.code}`), run });
    }
    return notices;
  }

  async #sendQueued(): Promise<void> {
    for (let notice = this.#queue.pop(); notice && !this.#isStopped; notice = this.#queue.pop()) {
      const heldUntilMs = this.#kernel.clock.now() + CLAIM_MS;
      this.#dueAtMs.set(notice.id, heldUntilMs);
      const nextAtMs = await this.#attempt(notice).catch((error) => {
        this.#report(error);
        return heldUntilMs;
      });
      this.#dueAtMs.set(notice.id, nextAtMs);
      this.#scanBy(nextAtMs);
    }
  }

  /** Resolves to when the notice next needs a look. */
  async #attempt(notice: Notice): Promise<number> {
    const { store, clock, committer } = this.#kernel;
    const key = `notice:${notice.id}`;
    const save = async (progress: Progress, ifVersion: number): Promise<boolean> => {
      const record = { key, value: JSON.stringify(progress), runId: notice.run.id, ifVersion };
      return (await committer.submit({ type: "write", records: [record] })).ok;
    };
    const { value, version = 0 } = (await store.record(key)) ?? {};
    const before: Progress = value === undefined ? { attempts: 0, nextAtMs: 0 } : JSON.parse(value);
    if (before.nextAtMs === undefined) return Number.POSITIVE_INFINITY;
    // Another process has it in hand, and may fail long before its claim runs out.
    if (before.nextAtMs > clock.now()) return Math.min(before.nextAtMs, clock.now() + FIRST_RETRY_MS);
    const attempts = before.attempts + 1;
    if (!(await save({ attempts, nextAtMs: clock.now() + CLAIM_MS }, version))) return clock.now() + FIRST_RETRY_MS;
    let nextAtMs: number | undefined;
    try {
      await this.#recipient.deliver(notice, AbortSignal.timeout(ATTEMPT_MS));
    } catch (error) {
      nextAtMs = clock.now() + Math.min(FIRST_RETRY_MS * 2 ** before.attempts, LONGEST_RETRY_MS);
      this.#report(error);
    }
    await save({ attempts, nextAtMs }, version + 1);
    return nextAtMs ?? Number.POSITIVE_INFINITY;
  }

  #report(error: unknown): void {
    if (!this.#kernel.closed) this.#kernel.report(error);
  }
}
