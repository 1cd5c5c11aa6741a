import { startChild } from "../kernel/children.ts";
import type { Definition } from "../kernel/definition.ts";
import { hashInput } from "../kernel/new-run.ts";
import type { RunResult } from "../kernel/vocabulary.ts";
import type { AgentEvent, EventOf } from "../log/agent/events.ts";
import type { Json } from "../log/json/value.ts";
import { hasEnded } from "../store/rows.ts";
import { encodeThrown } from "./call.ts";
import { type ChildResult, hasSucceeded, resultFromJson, resultToJson } from "./child.ts";
import type { Behaviour, Operation } from "./operation.ts";
import type { Runtime } from "./runtime.ts";
import { mark } from "./values.ts";

export interface FanOut {
  /** Unique within the run. */
  node: string;
  /** Names what the map does with an item, so that replay notices an edit of it. */
  bodyHash: string;
  /** One for each child, in wire form. */
  items: Json[];
  /** The child's input. A throw fails that item. */
  inputOf(item: Json): Json;
  definition: Definition;
  concurrency: number;
  /** `fail`: the first failure cancels every later item, and is the last result. `collect`: all items run. */
  onFailure: "fail" | "collect";
}

const PAGE = 500;
// Children that all start together also end together, and then the process is idle and overloaded by turns.
const STARTS_PER_COMMIT = 50;

/**
 * Runs a child for each item, `concurrency` at a time. Every item is logged at once and results only in index order,
 * so the parent's log does not depend on timing. A child's row comes into being when its turn comes. The map settles
 * only when no child is left running.
 */
export function fanOut(runtime: Runtime, map: FanOut): Promise<ChildResult[]> {
  const { node } = map;
  runtime.view.services.registry.learn(map.definition);
  return runtime.operate<ChildResult[]>(
    () => ({ kind: "MapFannedOut", payload: { node, items: map.items, body_hash: map.bodyHash } }),
    (operation) => new Window(runtime, operation, map),
    node,
  );
}

class Window implements Behaviour {
  readonly kind = "work";
  private readonly runtime: Runtime;
  private readonly operation: Operation<ChildResult[]>;
  private readonly map: FanOut;
  private readonly items: Json[];
  private readonly ids: string[];
  private readonly joined: ChildResult[] = [];
  /** Results that wait for their turn to be joined. They are safe in the children's own rows. */
  private readonly ended = new Map<number, RunResult>();
  private readonly running = new Set<number>();
  private nextToStart = 0;
  private startedInCommit = 0;
  /** Items from this index on are not to run, because an earlier one failed or the run was cancelled. */
  private firstUnwanted: number;
  /** Children from this index on have been told to stop. */
  private cancelledFrom: number;
  private isJoining = false;
  private isActive = false;

  constructor(runtime: Runtime, operation: Operation<ChildResult[]>, map: FanOut) {
    this.runtime = runtime;
    this.operation = operation;
    this.map = map;
    this.items = (operation.entry.event as EventOf<"MapFannedOut">).payload.items as Json[];
    this.firstUnwanted = this.items.length;
    this.cancelledFrom = this.items.length;
    this.ids = this.items.map((_item, index) => {
      const child_run = hashInput({ parent_run: runtime.view.id, node: map.node, index });
      const started: EventOf<"MapIterationStarted"> = {
        kind: "MapIterationStarted",
        payload: { node: map.node, index, child_run },
      };
      return mark(runtime, started).payload.child_run;
    });
    if (!runtime.isOwned) for (const id of this.ids) runtime.view.met.children.set(id, map.definition);
    if (this.items.length === 0) operation.resolve([]);
  }

  activate(): void {
    if (this.operation.isNew) this.begin();
    else this.runtime.background(() => this.recall().then(() => this.begin()));
  }

  interrupt(): void {
    if (this.isActive) this.advance();
  }

  settle(event: AgentEvent): void {
    const index = this.joined.length;
    const result = {
      runId: this.idOf(index),
      ...resultFromJson((event as EventOf<"MapIterationJoined">).payload.result),
    };
    this.joined.push(result);
    this.ended.delete(index);
    if (this.stopsAt(result) || this.joined.length === this.ids.length) this.operation.resolve(this.joined);
    else if (this.isActive) this.joinNext();
  }

  private idOf(index: number): string {
    return String(this.ids[index]);
  }

  private stopsAt(result: RunResult): boolean {
    return !hasSucceeded(result) && (this.map.onFailure === "fail" || this.operation.interrupted);
  }

  /** Learns from the children's rows where an earlier owner left the window. */
  private async recall(): Promise<void> {
    const { store, registry } = this.runtime.view.services;
    for (let from = this.joined.length; from < this.ids.length; from += PAGE) {
      const ids = this.ids.slice(from, from + PAGE);
      const rows = new Map((await store.runs({ ids, limit: PAGE })).map((row) => [row.id, row]));
      for (const [offset, id] of ids.entries()) {
        const row = rows.get(id);
        if (row === undefined) continue;
        if (hasEnded(row.status)) this.end(from + offset, JSON.parse(String(await store.result(id))));
        else {
          registry.bind(id, this.map.definition);
          this.expect(from + offset);
        }
      }
    }
  }

  private begin(): void {
    this.isActive = true;
    this.advance();
  }

  private expect(index: number): void {
    this.running.add(index);
    this.runtime.post.expect(this.idOf(index), (mail) => {
      this.runtime.run.consume(mail);
      if (mail.type !== "child") return;
      this.end(index, mail.result);
      if (this.isActive) this.advance();
    });
  }

  private end(index: number, result: RunResult): void {
    this.running.delete(index);
    this.ended.set(index, result);
    if (this.stopsAt(result)) this.firstUnwanted = Math.min(this.firstUnwanted, index + 1);
  }

  private advance(): void {
    if (this.operation.interrupted) this.firstUnwanted = this.joined.length;
    this.startSome();
    if (this.firstUnwanted < this.cancelledFrom) {
      for (const index of this.running) {
        if (index < this.firstUnwanted || index >= this.cancelledFrom) continue;
        this.runtime.run.send(this.idOf(index), { type: "cancel", reason: "its map has stopped" });
      }
      this.cancelledFrom = this.firstUnwanted;
    }
    this.joinNext();
  }

  private startSome(): void {
    this.nextToStart = Math.max(this.nextToStart, this.joined.length);
    while (this.nextToStart < this.firstUnwanted && this.running.size < this.map.concurrency) {
      if (this.startedInCommit === STARTS_PER_COMMIT) return;
      const index = this.nextToStart++;
      if (this.ended.has(index) || this.running.has(index)) continue;
      this.start(index);
      if (++this.startedInCommit < STARTS_PER_COMMIT) continue;
      this.runtime.background(async () => {
        await this.runtime.run.durable();
        this.startedInCommit = 0;
        if (this.operation.isOpen) this.advance();
      });
    }
  }

  /** The child is created in its parent's fenced commit. An item that the definition refuses fails without a run. */
  private start(index: number): void {
    const { definition, node, inputOf } = this.map;
    try {
      const input = inputOf(this.items[index] ?? null);
      startChild(this.runtime.run, definition, { id: this.idOf(index), place: [node, index], input });
      this.expect(index);
    } catch (error) {
      this.end(index, { status: "failed", error: encodeThrown(this.runtime, error) });
    }
  }

  private joinNext(): void {
    if (this.isJoining) return;
    this.isJoining = true;
    this.runtime.deliver(() => {
      this.isJoining = false;
      const index = this.joined.length;
      const isNeverRun = index >= this.firstUnwanted && !this.running.has(index);
      const result = this.ended.get(index) ?? (isNeverRun ? { status: "cancelled" as const } : undefined);
      if (!this.operation.isOpen || result === undefined) return undefined;
      if (this.stopsAt(result) && this.running.size > 0) return undefined;
      return { kind: "MapIterationJoined", payload: { node: this.map.node, index, result: resultToJson(result) } };
    });
  }
}
