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

/**
 * Runs a child for each item, `concurrency` at a time. Every start is logged at once and results only in index order,
 * so the parent's log does not depend on timing. It settles only when no child is left running.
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
  /** Children from this index on have been told to stop. */
  private cancelledFrom: number;
  private isJoining = false;
  private isActive = false;

  constructor(runtime: Runtime, operation: Operation<ChildResult[]>, map: FanOut) {
    this.runtime = runtime;
    this.operation = operation;
    this.map = map;
    this.items = (operation.entry.event as EventOf<"MapFannedOut">).payload.items as Json[];
    this.cancelledFrom = this.items.length;
    this.ids = this.items.map((_item, index) => {
      const child_run = hashInput({ parent_run: runtime.view.id, node: map.node, index });
      const started: EventOf<"MapIterationStarted"> = {
        kind: "MapIterationStarted",
        payload: { node: map.node, index, child_run },
      };
      return mark(runtime, started).payload.child_run;
    });
    if (operation.isNew) for (const index of this.ids.keys()) this.create(index);
    if (this.items.length === 0) operation.resolve([]);
  }

  activate(): void {
    if (this.operation.isNew) this.watch();
    else this.runtime.background(() => this.recall().then(() => this.watch()));
  }

  interrupt(): void {
    if (this.isActive) this.advance();
  }

  settle(event: AgentEvent): void {
    const index = this.joined.length;
    const result = {
      ...resultFromJson((event as EventOf<"MapIterationJoined">).payload.result),
      runId: this.idOf(index),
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

  /** Every child is created at once and held. An item that the definition refuses fails without a run. */
  private create(index: number): void {
    const { definition, node, inputOf } = this.map;
    try {
      const input = inputOf(this.items[index] ?? null);
      startChild(this.runtime.run, definition, { id: this.idOf(index), place: [node, index], input, held: true });
    } catch (error) {
      this.ended.set(index, { status: "failed", error: encodeThrown(this.runtime, error) });
    }
  }

  /** Learns from the children's rows where an earlier owner left the window. */
  private async recall(): Promise<void> {
    const { store } = this.runtime.view.services;
    for (let from = this.joined.length; from < this.ids.length; from += PAGE) {
      const ids = this.ids.slice(from, from + PAGE);
      const rows = new Map((await store.runs({ ids, limit: PAGE })).map((row) => [row.id, row]));
      for (const [offset, id] of ids.entries()) {
        const row = rows.get(id);
        if (row === undefined) this.create(from + offset);
        else if (hasEnded(row.status)) this.ended.set(from + offset, JSON.parse(String(await store.result(id))));
        else if (row.status !== "waiting" || row.epoch > 0) this.running.add(from + offset);
      }
    }
  }

  private watch(): void {
    const { run, post } = this.runtime;
    this.nextToStart = this.joined.length;
    for (let index = this.joined.length; index < this.ids.length; index++) {
      if (this.ended.has(index)) continue;
      post.expect(this.idOf(index), (mail) => {
        run.consume(mail);
        if (mail.type !== "child") return;
        this.running.delete(index);
        this.ended.set(index, mail.result);
        if (!this.isActive) return;
        if (this.stopsAt(mail.result)) this.cancelFrom(index + 1);
        this.advance();
      });
    }
    this.isActive = true;
    for (const [index, result] of this.ended) if (this.stopsAt(result)) this.cancelFrom(index + 1);
    this.advance();
  }

  private advance(): void {
    if (this.operation.interrupted) this.cancelFrom(this.joined.length);
    for (; this.nextToStart < this.cancelledFrom && this.running.size < this.map.concurrency; this.nextToStart++) {
      const index = this.nextToStart;
      if (this.ended.has(index) || this.running.has(index)) continue;
      this.running.add(index);
      this.runtime.run.send(this.idOf(index), { type: "wake" });
    }
    this.joinNext();
  }

  private cancelFrom(first: number): void {
    for (; this.cancelledFrom > first; this.cancelledFrom--) {
      const index = this.cancelledFrom - 1;
      if (!this.ended.has(index))
        this.runtime.run.send(this.idOf(index), { type: "cancel", reason: "its map has stopped" });
    }
  }

  private joinNext(): void {
    if (this.isJoining) return;
    this.isJoining = true;
    this.runtime.deliver(() => {
      this.isJoining = false;
      const index = this.joined.length;
      const result = this.ended.get(index);
      const isOthersRunning = index + this.ended.size < this.ids.length;
      if (!this.operation.isOpen || result === undefined || (this.stopsAt(result) && isOthersRunning)) return undefined;
      return { kind: "MapIterationJoined", payload: { node: this.map.node, index, result: resultToJson(result) } };
    });
  }
}
