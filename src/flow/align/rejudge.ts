import type { LanguageModelV4 } from "@ai-sdk/provider";
import { KeelsonError } from "../../log/errors.ts";
import type { FlowEvent, Verdict, VerdictStatus } from "../../log/flow/events.ts";
import { instanceOf } from "../../log/flow/run-path.ts";
import type { JsonObject } from "../../log/json/value.ts";
import type { CallStep, FlowBundle, Step } from "../ir.ts";
import { calleeOf } from "../ir-walk.ts";
import { bodiesOf } from "../run/inputs.ts";
import type { Archive } from "../run/judge.ts";
import { Progress } from "../run/progress.ts";
import { environmentOf, FlowScope, type Place } from "../run/scope.ts";
import { framePath, halts, latestRound, rootPath, type Span, stepFrame } from "../run/span.ts";
import { type Blobs, storedFlow } from "../run/stored.ts";
import { plainVerdict } from "../run/verdict.ts";
import { placeOf } from "./preview.ts";
import { hasSameEffect, Records, rejudgeStep } from "./records.ts";

/** A status of null means that nothing was judged. */
export interface Rejudgment {
  runId: string;
  before: VerdictStatus | null;
  /** Unknown at best while a step that the run would now reach has no record to judge. */
  after: VerdictStatus | null;
  changes: { place: string; before: VerdictStatus | null; after: VerdictStatus | null; summary: string }[];
  /** How many steps keep their verdict, or their lack of one. */
  unchanged: number;
  /** Steps that cannot be judged from this run's evidence. */
  skipped: { place: string; reason: string }[];
}

/** Applies the assertions of an edited flow to the evidence of a run. It opens no provider and stores nothing. */
export async function rejudge(
  events: readonly FlowEvent[],
  edited: FlowBundle,
  { blobs, vision }: { blobs: Blobs; vision?: LanguageModelV4 },
): Promise<Rejudgment> {
  const progress = new Progress(events);
  const runId = events[0]?.runId ?? "";
  const recorded = await storedFlow(blobs, progress.rootHash);
  if (recorded.root.flowId !== edited.root.flowId) {
    throw new KeelsonError("invalid_definition", {
      message: `Run ${runId} is of the flow ${recorded.root.flowId}, and this one is named ${edited.root.flowId}.`,
      hint: "Give an edited version of that flow.",
    });
  }
  const archive = { readEvidence: (sha256: string) => blobs.blob(sha256), vision };
  const judge = new Judge(await Records.load(progress, blobs), edited, archive);
  const scope = new FlowScope(
    edited.root,
    progress.params,
    environmentOf(runId, progress, recorded, { providers: [] }),
  );
  await judge.body({ scope, path: rootPath(edited.root) }, edited.root.body);
  const before = progress.finished?.verdict?.status ?? null;
  return { runId, before, after: scope.verdict.result(edited.root)?.status ?? null, ...judge.findings };
}

/** Unlike a resume, it goes on past a step that would have to run, and into calls that have finished. */
class Judge {
  readonly findings: Pick<Rejudgment, "changes" | "unchanged" | "skipped"> = { changes: [], unchanged: 0, skipped: [] };
  readonly #records: Records;
  readonly #flow: FlowBundle;
  readonly #archive: Archive;

  constructor(records: Records, flow: FlowBundle, archive: Archive) {
    this.#records = records;
    this.#flow = flow;
    this.#archive = archive;
  }

  /** Returns whether a fail that still stands halted the body. */
  async body({ scope, path }: Place, steps: Step[], since = 0): Promise<boolean> {
    for (const step of steps)
      if (await this.#step({ scope, path: [...path, stepFrame(step)] }, step, since)) return true;
    return false;
  }

  async #step(place: Place, step: Step, since: number): Promise<boolean> {
    const instance = instanceOf(place.path);
    const span = this.#records.progress.latest.get(instance);
    // A record from before its container was last entered belongs to an earlier go at it.
    if (!span || span.order < since) return this.#skip(place, step, "it has not run");
    if (!hasSameEffect(step, span)) return this.#skip(place, step, "what it does has changed");
    const before = span.judged?.verdict;
    const isUnfinished = span.exit?.state !== "judged" && !before && !span.begun;
    if (isUnfinished) return this.#skip(place, step, "it has not finished");
    const after = await this.#verdict(place, step, span);
    if (typeof after === "string") this.findings.skipped.push({ place: placeOf(instance), reason: after });
    const verdict = typeof after === "string" ? before : after;
    place.scope.bind(step, span, verdict ?? null);
    if (verdict?.status !== before?.status) {
      const summary = verdict?.summary ?? "it has no assertions";
      this.findings.changes.push({
        place: placeOf(instance),
        before: before?.status ?? null,
        after: verdict?.status ?? null,
        summary,
      });
    } else if (typeof after !== "string") this.findings.unchanged++;
    for (const { path, steps } of span.begun ? bodiesOf(step, span.entered.resolvedInputs, place) : []) {
      if (await this.body({ scope: place.scope, path }, steps, span.order)) return true;
    }
    return halts(span) && verdict?.status === "fail";
  }

  async #verdict(place: Place, step: Step, span: Span): Promise<Verdict | undefined | string> {
    if (step.kind === "call" && latestRound(span)?.frame) return this.#call(place, step, span);
    if (this.#records.judgingOf(step, span) !== "assertions") return span.judged?.verdict;
    const judged = await rejudgeStep(step, span, place.scope, this.#archive);
    return typeof judged === "string" ? judged : judged.verdict;
  }

  async #call(place: Place, step: CallStep, span: Span): Promise<Verdict | undefined> {
    const callee = calleeOf(this.#flow, step.flowRef);
    const scope = new FlowScope(callee, span.entered.resolvedInputs as JsonObject, place.scope.env);
    const count = (): number => this.findings.changes.length + this.findings.skipped.length;
    const known = count();
    await this.body({ scope, path: framePath(place.path, span, latestRound(span)?.frame) }, callee.body, span.order);
    return count() === known ? span.judged?.verdict : (scope.verdict.result(callee) ?? undefined);
  }

  #skip({ scope, path }: Place, step: Step, reason: string): false {
    this.findings.skipped.push({ place: placeOf(instanceOf(path)), reason });
    scope.verdict.add(step.stepId, plainVerdict("unknown", reason));
    return false;
  }
}
