// The one walk of a flow. A fresh run and a resumed one both start at the top: finished steps are adopted.

import { assert } from "../../log/errors.ts";
import type { RunPath } from "../../log/flow/events.ts";
import { formatRunPath, instanceOf } from "../../log/flow/run-path.ts";
import type { Json } from "../../log/json/value.ts";
import type { Step } from "../ir.ts";
import { childSteps } from "../ir-walk.ts";
import { handBack } from "./dispatch.ts";
import { bodiesOf, freezeInputs, untakenBranch } from "./inputs.ts";
import { Interrupt, REASONS } from "./interrupt.ts";
import type { Place } from "./scope.ts";
import { halts, namesStep, type Span, stepFrame } from "./span.ts";
import { exit, recordVerdict, workAndJudge } from "./step.ts";
import type { Segment, Task } from "./task.ts";
import { plainVerdict } from "./verdict.ts";

/** Reads need no barrier. One now and then lets mail, leases and other runs have their turn. */
const STEPS_BETWEEN_BARRIERS = 128;

export class Walk {
  readonly #segment: Segment;
  #entered = 0;

  constructor(segment: Segment) {
    this.#segment = segment;
  }

  /** Returns whether a fail halted the body. Inside a step that has exited, nothing is logged. */
  async body(place: Place, steps: Step[], isAdopted = false): Promise<boolean> {
    for (const [index, step] of steps.entries()) {
      if (!(await this.#step(place, step))) continue;
      if (!isAdopted) this.#passOver(place.path, steps.slice(index + 1), "blocked");
      return true;
    }
    return false;
  }

  async #step({ scope, path: parent }: Place, step: Step): Promise<boolean> {
    const path = [...parent, stepFrame(step)];
    const place = { scope, path };
    const known = this.#segment.log.progress.latest.get(instanceOf(path));
    if (known?.exit && known.standing === "valid") {
      scope.bind(step, known);
      return halts(known) || (known.begun && this.#children(place, step, known));
    }
    const span = known && !known.exit ? known : await this.#enter(place, step, known);
    const task: Task = { ...place, segment: this.#segment, step, span, cleared: false };
    const isUnjudged = await this.#work(task);
    const haltedInside = isUnjudged && (await this.#children(place, step, span));
    const ended = await exit(task, isUnjudged);
    scope.bind(step, ended);
    this.#breakAt("stop-after", this.#segment.breakpoints.stopAfter, path, step);
    return haltedInside || halts(ended);
  }

  async #enter(place: Place, step: Step, previous: Span | undefined): Promise<Span> {
    const { log, breakpoints, flow } = this.#segment;
    if (++this.#entered % STEPS_BETWEEN_BARRIERS === 0) await log.run.durable();
    log.throwIfCancelled();
    if (log.isStopRequested) throw new Interrupt("suspend", REASONS.stop);
    this.#breakAt("stop-at", breakpoints.stopAt, place.path, step);
    if (log.run.stopping) await handBack(this.#segment);
    const isReopened = previous?.standing === "reopened";
    this.#logEntry(
      place.path,
      step,
      isReopened ? previous.entered.resolvedInputs : freezeInputs(step, place.scope, flow).value,
    );
    const span = log.progress.open.at(-1);
    assert(span !== undefined, "a step was entered without a span");
    return span;
  }

  /** Inputs that could not be resolved fail the step, and no handler hears of it. */
  async #work(task: Task): Promise<boolean> {
    const { step, span, scope, segment } = task;
    if (span.entered.resolvedInputs !== null || step.kind === "assert") return workAndJudge(task);
    const { fault = "Its inputs could not be resolved." } = freezeInputs(step, scope, segment.flow);
    if (!span.judged) await recordVerdict(task, { verdict: plainVerdict("fail", fault) });
    return false;
  }

  async #children(place: Place, step: Step, span: Span): Promise<boolean> {
    const isAdopted = span.exit !== undefined;
    const inputs = span.entered.resolvedInputs;
    if (!isAdopted) this.#passOver(place.path, untakenBranch(step, inputs), "skipped");
    for (const { path, steps } of bodiesOf(step, inputs, place)) {
      if (await this.body({ scope: place.scope, path }, steps, isAdopted)) return true;
    }
    return false;
  }

  #passOver(parent: RunPath, steps: Step[], state: "skipped" | "blocked"): void {
    const { log } = this.#segment;
    for (const step of steps) {
      const path = [...parent, stepFrame(step)];
      if (log.progress.passedOver.has(instanceOf(path))) continue;
      if (step.kind === "if") this.#passOver(path, childSteps(step), state);
      this.#logEntry(path, step, null);
      log.append(path, { type: "stepExited", state });
    }
  }

  #logEntry(path: RunPath, { stepId, effectHash, judgeHash }: Step, resolvedInputs: Json = null): void {
    this.#segment.log.append(path, { type: "stepEntered", stepId, effectHash, judgeHash, resolvedInputs });
  }

  #breakAt(flag: string, target: string | undefined, path: RunPath, step: Step): void {
    if (target === undefined || !namesStep(target, step.stepId, instanceOf(path))) return;
    throw new Interrupt("suspend", `stopped at breakpoint --${flag} ${formatRunPath(path)}`);
  }
}
