import { type Deferred, deferred } from "../kernel/deferred.ts";
import { newMail } from "../kernel/mail.ts";
import type { Services } from "../kernel/services.ts";
import type { PayloadOf } from "../log/agent/events.ts";
import { hasEnded } from "../store/rows.ts";
import type { LiveCall, Spend } from "../workflow/call.ts";
import type { Runtime } from "../workflow/runtime.ts";
import { type Budget, type Limits, toLimits } from "./budget.ts";
import {
  type Amount,
  type Bid,
  type CallId,
  isSameCall,
  type Ledger,
  openLedger,
  raise,
  reserve,
  settle,
  type Verdict,
  wakeWaiters,
} from "./ledger.ts";

export type BudgetRequest = Omit<PayloadOf<"BudgetExceeded">, "call">;
type Edit = { change(ledger: Ledger): Ledger; done: Deferred };

// A waiting call is woken by mail. It also looks by itself now and then, in case the run that it waits for is gone.
const LOOK_AGAIN_MS = { least: 30_000, most: 3_600_000 };

/** By engine and tree: edits that wait for the swap under way. They share the next, so siblings do not collide. */
const queuedEdits = new WeakMap<Services, Map<string, Edit[]>>();

/** One model call's dealings with the budget of its run tree. */
export class HardBudget {
  readonly limits: Limits;
  private readonly runtime: Runtime;
  private readonly call: CallId;
  private readonly scope: string;

  static over(runtime: Runtime, seq: number): HardBudget | undefined {
    const budget = runtime.view.memo.settings?.budget as Budget | undefined;
    return budget && new HardBudget(runtime, seq, toLimits(budget));
  }

  /** Settles the calls whose end an earlier owner logged just before it died. */
  static async catchUp(runtime: Runtime): Promise<void> {
    const ledger = (await HardBudget.over(runtime, 0)?.read())?.ledger;
    if (ledger === undefined) return;
    const known = [...ledger.held, ...ledger.waiting, ledger.asking];
    const open = new Set(known.flatMap((call) => (call?.runId === runtime.view.id ? [call.seq] : [])));
    for (const { event } of open.size > 0 ? runtime.view.history : []) {
      const { kind, payload } = event;
      if ((kind === "ModelCallCompleted" || kind === "ModelCallFailed") && open.has(payload.seq))
        await HardBudget.over(runtime, payload.seq)?.settle(payload, kind === "ModelCallCompleted" ? 1 : 0);
    }
  }

  private constructor(runtime: Runtime, seq: number, limits: Limits) {
    this.runtime = runtime;
    this.limits = limits;
    this.call = { runId: runtime.view.id, seq };
    this.scope = runtime.view.row.rootId;
  }

  /** Spend is reserved before an attempt goes out, so an attempt without a reservation was never sent. */
  async isReserved(): Promise<boolean> {
    return (await this.read()).ledger.held.some((hold) => isSameCall(hold, this.call));
  }

  /** Reserves the attempt's worst cost, waiting for others if need be; or gives what a person must be asked. */
  async reserve(call: LiveCall<unknown>, worst: Spend): Promise<BudgetRequest | undefined> {
    const { clock } = this.runtime.view.services;
    const bid: Bid = {
      ...this.call,
      attempt: call.state.attempt,
      amount: toAmount(worst, 1),
      timeoutMs: call.plan.timeoutMs,
    };
    while (!call.interrupted) {
      let verdict = { kind: "granted" } as Verdict;
      await this.edit((before) => {
        const after = reserve(before, bid, clock.now());
        verdict = after.verdict;
        return after.ledger;
      });
      if (verdict.kind === "granted") break;
      if (verdict.kind === "ask") return { budget: verdict.budget, observed: verdict.observed, scope: this.scope };
      await this.wait(call, verdict.holder);
    }
    return undefined;
  }

  /** Call it in the tick that logs the attempt's end. */
  settle(spend: Spend, steps: number): Promise<void> {
    return this.edit((ledger) => settle(ledger, this.call, toAmount(spend, steps)));
  }

  /** `position` is that of the request that was answered. */
  raise(position: number, { input }: PayloadOf<"Resumed">): Promise<void> {
    const { extend = {} } = input as { extend?: Limits };
    return this.edit((ledger) => raise(ledger, `${position} ${this.call.runId}`, extend));
  }

  private async wait(call: LiveCall<unknown>, holder: string): Promise<void> {
    const { run, post } = this.runtime;
    const nowMs = run.services.clock.now();
    call.waitFor(holder);
    const waitMs = Math.min(Math.max(nowMs - call.state.sentAt.atMs, LOOK_AGAIN_MS.least), LOOK_AGAIN_MS.most);
    const sleeping = call.sleepUntil(nowMs + waitMs);
    const withdraw = post.expect(addressOf(this.call), (mail) => {
      run.consume(mail);
      call.wake?.();
    });
    await sleeping;
    withdraw();
  }

  /** The ledger never gets ahead of the log. */
  private async edit(change: Edit["change"]): Promise<void> {
    const { run } = this.runtime;
    // The caller's event may be appended later in this same tick.
    await Promise.resolve();
    await run.durable();
    const trees = queuedEdits.get(run.services) ?? new Map<string, Edit[]>();
    queuedEdits.set(run.services, trees);
    const edit = { change, done: deferred() };
    const queue = trees.get(this.scope);
    if (queue) queue.push(edit);
    else void this.drain(trees, [edit]);
    return edit.done.promise;
  }

  private async drain(trees: Map<string, Edit[]>, queue: Edit[]): Promise<void> {
    trees.set(this.scope, queue);
    while (queue.length > 0) {
      const edits = queue.splice(0);
      try {
        while (!(await this.swap(edits)));
        for (const { done } of edits) done.resolve();
      } catch (error) {
        for (const { done } of edits) done.reject(error);
      }
    }
    trees.delete(this.scope);
  }

  /** False when another process changed the ledger first. */
  private async swap(edits: Edit[]): Promise<boolean> {
    const { committer, clock } = this.runtime.view.services;
    const { ledger: before, version } = await this.read();
    const edited = edits.reduce((ledger, { change }) => change(ledger), before);
    const { ledger, woken } = wakeWaiters(edited, clock.now());
    const receipt = await committer.submit({
      type: "write",
      records: [{ key: `budget/${this.scope}`, value: JSON.stringify(ledger), runId: this.scope, ifVersion: version }],
      send: woken.map((call) => newMail(call.runId, { type: "deadline", request: addressOf(call) }, clock.now(), null)),
    });
    return receipt.ok;
  }

  private async read(): Promise<{ ledger: Ledger; version: number }> {
    const { store, clock } = this.runtime.view.services;
    const record = await store.record(`budget/${this.scope}`);
    if (record === undefined)
      return { ledger: openLedger(this.limits, (await store.run(this.scope))?.createdAtMs ?? clock.now()), version: 0 };
    const ledger: Ledger = JSON.parse(record.value);
    // An abandoned run settles nothing, and its question can no longer be answered.
    const asker = ledger.asking && (await store.run(ledger.asking.runId));
    return {
      ledger: asker && hasEnded(asker.status) ? { ...ledger, asking: undefined } : ledger,
      version: record.version,
    };
  }
}

function addressOf({ seq }: CallId): string {
  return `ledger-${seq}`;
}

function toAmount({ usage, cost_usd = 0 }: Spend, steps: number): Amount {
  return { steps, tokens: usage ? usage.input_tokens + usage.output_tokens : 0, cost_usd };
}
