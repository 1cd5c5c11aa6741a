import type { JsonObject } from "../log/json/value.ts";
import { readBlob } from "../store/large-values.ts";
import type { RunRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import { readLog } from "./chain.ts";
import type { Definition } from "./definition.ts";
import { type Memo, readDetail } from "./detail.ts";
import type { Services, Supervision } from "./services.ts";
import type { Entry, Summarizer, Vocabulary } from "./vocabulary.ts";

/** Choices for one stretch of a run, from a start or resume to its next rest. They are not stored. */
export interface Segment {
  /** Ask a person before each write, or before every call. */
  supervise?: Supervision;
  /** Flows: suspend before or after the step with this id or path. */
  stopAt?: string;
  stopAfter?: string;
  /** Flows: steps whose finished mutations may be sent again. */
  allowMutatingReexec?: string[];
  /** Flows: steps to run again although they are unchanged. */
  forceReexecute?: string[];
  /** Set when someone asked for this segment, and so could choose. Otherwise mail or recovery began it. */
  chosen?: boolean;
  /** A preview that is made only for what its replay meets, and so does not go on into the run's children. */
  findsChildren?: boolean;
  /** Set when the user gave an edited definition. */
  edited?: boolean;
  /** Where the edited definition was loaded from. This one is stored. */
  source?: JsonObject;
}

/** A run as it is stored. Nothing here changes the store. */
export class RunView<Event = unknown> {
  readonly id: string;
  readonly row: RunRow;
  /** The log as it was when the run was loaded. */
  readonly history: readonly Entry<Event>[];
  readonly segment: Segment;
  readonly services: Services;
  readonly memo: Memo;
  /** What a preview's replay has met: the definition of each child by its id, and the last patch that it skipped. */
  readonly met: { children: Map<string, Definition>; skippedPatchAt?: number } = { children: new Map() };

  constructor(services: Services, row: RunRow, history: readonly Entry<Event>[], segment: Segment) {
    this.id = row.id;
    this.row = row;
    this.history = history;
    this.segment = segment;
    this.services = services;
    this.memo = readDetail(row).memo;
  }

  /** What derived keys start from: the same in a fork as in its origin, and different in any other run. */
  get lineage(): string {
    return this.memo.lineage ?? this.id;
  }

  /** A definition that was stored by hash, as text. */
  async document(hash: string): Promise<string> {
    return Buffer.from(await readBlob(this.services.store, hash)).toString();
  }
}

export async function readHistory<Event>(
  store: Store,
  run: RunRow,
  vocabulary: Pick<Vocabulary<Event>, "decode">,
): Promise<Entry<Event>[]> {
  const history: Entry<Event>[] = [];
  for await (const page of readLog(store, run)) for (const text of page) history.push(vocabulary.decode(text));
  return history;
}

export function summarize<Event>(vocabulary: Vocabulary<Event>, history: readonly Entry<Event>[]): Summarizer<Event> {
  const summarizer = vocabulary.summarizer();
  for (const entry of history) summarizer.apply(entry);
  return summarizer;
}
