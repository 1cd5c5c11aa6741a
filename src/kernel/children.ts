import type { Json, JsonObject } from "../log/json/value.ts";
import type { Definition } from "./definition.ts";
import { hashInput, newRun } from "./new-run.ts";
import type { OwnedRun } from "./owned-run.ts";
import { formatUuid } from "./random.ts";
import type { RunView } from "./run-view.ts";

export interface ChildStart {
  id: string;
  /** Names the child's place in its parent. With the parent's lineage it seeds the child's derived keys. */
  place: Json;
  /** In wire form. */
  input: Json;
  labels?: Record<string, string>;
  /** Laid over the settings that the child inherits. */
  settings?: JsonObject;
}

/** The same id every time that this run reaches this place. */
export function childIdAt(parent: RunView, place: Json): string {
  const hex = hashInput([parent.id, place]).slice("sha256:".length);
  return formatUuid(8, BigInt(`0x${hex.slice(0, 16)}`), BigInt(`0x${hex.slice(16, 32)}`));
}

/**
 * Creates a child in the parent's next commit, so call it in the same tick as the append of the intent. It throws,
 * staging nothing, for input that does not fit. The child's end arrives as `child` mail.
 */
export function startChild(parent: OwnedRun, definition: Definition, child: ChildStart): void {
  const { registry } = parent.services;
  const run = newRun(definition, {
    id: child.id,
    input: child.input,
    labels: child.labels,
    atMs: parent.services.clock.now(),
    parent: parent.row,
    memo: {
      lineage: hashInput([parent.lineage, child.place]),
      settings: { ...parent.memo.settings, ...child.settings },
      isParents: registry.loadedAs(definition.driver.key) !== definition || undefined,
      span: parent.trace?.link,
    },
  });
  registry.learn(definition);
  registry.bind(child.id, definition);
  parent.keepDocuments(definition);
  parent.stage({ create: [run] });
}
