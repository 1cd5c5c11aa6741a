import { readHistory, summarize } from "../kernel/run-view.ts";
import type { Summarizer, Vocabulary } from "../kernel/vocabulary.ts";
import type { RunRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import { agentVocabulary } from "../workflow/vocabulary.ts";

export async function vocabularyOf({ vocabulary }: Pick<RunRow, "vocabulary">): Promise<Vocabulary<unknown>> {
  return vocabulary === "flow" ? (await import("../flow/run/vocabulary.ts")).flowVocabulary : agentVocabulary;
}

/** Folds a run's whole log, checking its chain on the way. */
export async function refold(store: Store, run: RunRow): Promise<Summarizer<unknown>> {
  const vocabulary = await vocabularyOf(run);
  return summarize(vocabulary, await readHistory(store, run, vocabulary));
}
