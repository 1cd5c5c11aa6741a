import type { BudgetAmounts, BudgetCrossing } from "../log/agent/budget.ts";
import type { Limits } from "./budget.ts";

export type Amount = { steps: number; tokens: number; cost_usd: number };

/** One attempt at a model call, and the most that it can cost. */
export type Bid = { runId: string; seq: number; attempt: number; amount: Amount; timeoutMs: number };

/** The account of one hard budget, shared by every run under it. These functions are pure; the store swaps the value. */
export type Ledger = {
  limits: Limits;
  startedAtMs: number;
  spent: Amount;
  /** Attempts that may be in flight. After `untilMs` one counts as spent in full, until its own run settles it. */
  held: (Bid & { untilMs: number })[];
  /** Oldest first. */
  waiting: (Bid & { isWoken?: true })[];
  /** The one call that is asking a person for a raise. */
  asking?: CallId;
  /** The questions whose raises are in `limits`, so that replaying one adds nothing. */
  raisedBy: string[];
};

export type CallId = Pick<Bid, "runId" | "seq">;
export type Verdict = { kind: "granted" } | { kind: "wait"; holder: string } | ({ kind: "ask" } & BudgetCrossing);

const NOTHING: Amount = { steps: 0, tokens: 0, cost_usd: 0 };
const DIMENSIONS = ["steps", "tokens", "cost_usd"] as const;
// Sums of dollars are inexact: ten calls of $0.10 must fit in $1.
const SLACK = 1e-9;

export function openLedger(limits: Limits, startedAtMs: number): Ledger {
  return { limits, startedAtMs, spent: NOTHING, held: [], waiting: [], raisedBy: [] };
}

export function isSameCall(left: CallId | undefined, right: CallId): boolean {
  return left?.runId === right.runId && left.seq === right.seq;
}

export function reserve(before: Ledger, bid: Bid, nowMs: number): { ledger: Ledger; verdict: Verdict } {
  const own = before.held.find((hold) => isSameCall(hold, bid));
  // An earlier attempt that was never settled is charged in full. This same attempt has not gone out yet.
  const rest = settle(before, bid, own && own.attempt < bid.attempt ? { ...own.amount, steps: 0 } : NOTHING);
  const verdict = judge(rest, bid.amount, nowMs);
  if (verdict.kind === "granted") return { verdict, ledger: hold(rest, bid, nowMs) };
  if (verdict.kind === "ask") return { verdict, ledger: { ...rest, asking: { runId: bid.runId, seq: bid.seq } } };
  const place = before.waiting.findIndex((waiter) => isSameCall(waiter, bid));
  return { verdict, ledger: { ...rest, waiting: rest.waiting.toSpliced(place < 0 ? Infinity : place, 0, bid) } };
}

/** Forgets a call, and turns what it held into what it cost. Settling twice charges once. */
export function settle(ledger: Ledger, call: CallId, cost: Amount): Ledger {
  const held = ledger.held.filter((hold) => !isSameCall(hold, call));
  return {
    ...ledger,
    held,
    spent: held.length < ledger.held.length ? add(ledger.spent, cost) : ledger.spent,
    waiting: ledger.waiting.filter((waiter) => !isSameCall(waiter, call)),
    asking: isSameCall(ledger.asking, call) ? undefined : ledger.asking,
  };
}

export function raise(ledger: Ledger, question: string, extend: Limits): Ledger {
  if (ledger.raisedBy.includes(question)) return ledger;
  const raised = Object.entries(ledger.limits).map(([key, limit]) => [
    key,
    limit + (extend[key as keyof BudgetAmounts] ?? 0),
  ]);
  return { ...ledger, limits: Object.fromEntries(raised), raisedBy: [...ledger.raisedBy, question] };
}

/** Picks the waiting calls that could now go out, and one to ask for a raise if need be. The rest sleep on. */
export function wakeWaiters(ledger: Ledger, nowMs: number): { ledger: Ledger; woken: CallId[] } {
  const woken: CallId[] = [];
  let trial = ledger;
  const waiting = ledger.waiting.map((waiter): Ledger["waiting"][number] => {
    const { kind } = judge(trial, waiter.amount, nowMs);
    if (kind === "wait") return waiter;
    trial = kind === "ask" ? { ...trial, asking: waiter } : hold(trial, waiter, nowMs);
    if (!waiter.isWoken) woken.push(waiter);
    return { ...waiter, isWoken: true };
  });
  return { ledger: { ...ledger, waiting }, woken };
}

function judge(ledger: Ledger, asked: Amount, nowMs: number): Verdict {
  const { spent, held, asking } = ledger;
  const total = (holds: Ledger["held"]): Amount => holds.map(({ amount }) => amount).reduce(add, add(spent, asked));
  const crossing = findCrossing(ledger, total(held.filter(({ untilMs }) => untilMs <= nowMs)), nowMs);
  if (crossing) return asking ? { kind: "wait", holder: asking.runId } : { kind: "ask", ...crossing };
  // It may still fit, if the attempts in flight turn out cheap.
  return findCrossing(ledger, total(held), nowMs)
    ? { kind: "wait", holder: "another model call" }
    : { kind: "granted" };
}

function findCrossing({ limits, startedAtMs }: Ledger, total: Amount, nowMs: number): BudgetCrossing | undefined {
  for (const kind of DIMENSIONS) {
    const limit = limits[kind] ?? Infinity;
    if (total[kind] > limit + SLACK) return { budget: { kind, limit }, observed: total[kind] };
  }
  const [limit = Infinity, observed] = [limits.wall_time_seconds, (nowMs - startedAtMs) / 1000];
  return observed >= limit ? { budget: { kind: "wall_time", limit }, observed } : undefined;
}

function hold(ledger: Ledger, bid: Bid, nowMs: number): Ledger {
  return { ...ledger, held: [...ledger.held, { ...bid, untilMs: nowMs + bid.timeoutMs }] };
}

function add(left: Amount, right: Amount): Amount {
  return {
    steps: left.steps + right.steps,
    tokens: left.tokens + right.tokens,
    cost_usd: left.cost_usd + right.cost_usd,
  };
}
