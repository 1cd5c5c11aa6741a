import { KeelsonError } from "../log/errors.ts";
import type { RunRow } from "../store/rows.ts";
import type { Definition } from "./definition.ts";

/** The definitions that one engine can drive. */
export class Registry {
  private readonly byKey = new Map<string, Definition>();
  private readonly byHash = new Map<string, Definition>();
  private readonly loaded = new Map<string, Definition>();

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

  find({ key, definition }: Pick<RunRow, "key" | "definition">): Definition | undefined {
    return this.byHash.get(`${key} ${definition}`) ?? this.byKey.get(key);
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
