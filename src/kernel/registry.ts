import { KeelsonError } from "../log/errors.ts";
import type { RunRow } from "../store/rows.ts";
import type { Definition } from "./definition.ts";

const MOST_BOUND = 20_000;

/** The definitions that one engine can drive. */
export class Registry {
  private readonly byKey = new Map<string, Definition>();
  private readonly byHash = new Map<string, Definition>();
  private readonly loaded = new Map<string, Definition>();
  /** The replays that are under way to find a parent's children, by the parent's id. */
  readonly searches = new Map<string, Promise<unknown>>();
  private readonly bound = new Map<string, Definition>();

  constructor(definitions: readonly Definition[]) {
    for (const definition of definitions) {
      const rival = this.loaded.get(definition.driver.key);
      if (rival && rival !== definition && definition.kind === "workflow") {
        throw new KeelsonError("duplicate_definition", {
          message: `Two different workflows are named "${definition.name}" and have the same version.`,
          hint: "Rename one of them, or give it another version.",
        });
      }
      this.load(definition);
    }
  }

  /** For a definition that the user named. Returns whether the engine now serves a new route. */
  load(definition: Definition): boolean {
    const { key, hash } = definition.driver;
    const before = this.loaded.get(key);
    if (before === definition) return false;
    this.loaded.set(key, definition);
    this.byKey.set(key, definition);
    this.byHash.set(`${key} ${hash}`, definition);
    for (const child of definition.driver.children ?? []) this.learn(child);
    return before === undefined;
  }

  /** For a definition that another one starts. It never displaces what is already known. */
  learn(definition: Definition): void {
    const { key, hash, children = [] } = definition.driver;
    if (this.byHash.has(`${key} ${hash}`)) return;
    this.byHash.set(`${key} ${hash}`, definition);
    if (!this.byKey.has(key)) this.byKey.set(key, definition);
    for (const child of children) this.learn(child);
  }

  /** Two definitions with one name may close over different values, so a run keeps the object it was started with. */
  bind(runId: string, definition: Definition): void {
    this.bound.delete(runId);
    this.bound.set(runId, definition);
    if (this.bound.size <= MOST_BOUND) return;
    // The older half goes at once, since deleting a Map's first entry again and again is slow.
    for (const id of [...this.bound.keys()].slice(0, MOST_BOUND / 2)) this.bound.delete(id);
  }

  boundTo(runId: string): Definition | undefined {
    return this.bound.get(runId);
  }

  unbind(runId: string): void {
    this.bound.delete(runId);
  }

  /** Lets the runs of this name go to whatever is loaded under it. */
  unbindAll({ driver }: Definition): void {
    for (const [id, definition] of this.bound) if (definition.driver.key === driver.key) this.bound.delete(id);
  }

  findExact({ key, definition }: Pick<RunRow, "key" | "definition">): Definition | undefined {
    return this.byHash.get(`${key} ${definition}`);
  }

  find(run: Pick<RunRow, "key" | "definition">): Definition | undefined {
    return this.findExact(run) ?? this.byKey.get(run.key);
  }

  loadedAs(key: string): Definition | undefined {
    return this.loaded.get(key);
  }

  serves(route: string): boolean {
    return this.loaded.has(route);
  }

  routes(): string[] {
    return [...this.loaded.keys()];
  }

  definitions(): Definition[] {
    return [...this.loaded.values()];
  }
}
