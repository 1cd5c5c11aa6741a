// Random flows, stop points and edits. A preview must be what then happens, and no write may repeat unless named.
import fc from "fast-check";
import { expect, test } from "vitest";
import { bank, confirm, each, holds, pay, placeOf, read, started, when } from "./run-support.ts";

const RUNS = Number(process.env.KEELSON_PROPERTY_RUNS ?? 30);
const TESTS = [undefined, "true", "true", "1 < 2", "false", "1 / 0 == 1"];

/** Draws from the numbers that fast-check gives, so that its seed repeats a failure. */
function dice(numbers) {
  let drawn = 0;
  const below = (bound) => (numbers[drawn++] ?? 0) % bound;
  return { below, pick: (list) => list[below(list.length)] };
}

/** A write's `tag` is its identity: it survives a change of name, place or amount. */
class Sketch {
  #ids = 0;

  constructor(dice) {
    this.dice = dice;
    this.inner = this.#body(0, false);
    this.main = [...this.#body(2, true), ...this.#body(2, true)];
  }

  #body(depth, mayCall) {
    return Array.from({ length: 1 + this.dice.below(3) }, () => this.#step(depth, mayCall));
  }

  #step(depth, mayCall) {
    const id = `s${this.#ids++}`;
    const kind = this.dice.pick([
      "pay",
      "pay",
      "read",
      "assert",
      "ask",
      ...(depth > 0 ? ["if", "each"] : []),
      ...(mayCall ? ["call"] : []),
    ]);
    const test = this.dice.below(4) === 0 ? this.dice.pick(TESTS) : "true";
    const body = kind === "if" || kind === "each" ? this.#body(depth - 1, mayCall) : undefined;
    return { id, kind, tag: id, value: this.dice.below(3), test, body, continues: this.dice.below(4) === 0 };
  }

  #bodies(body = this.main) {
    return [body, ...body.flatMap((step) => (step.body ? this.#bodies(step.body) : []))];
  }

  ids() {
    return [
      ...this.#bodies(),
      ...(this.#bodies()
        .flat()
        .some(({ kind }) => kind === "call")
        ? [this.inner]
        : []),
    ]
      .flat()
      .map(({ id }) => id);
  }

  edit() {
    const { below, pick } = this.dice;
    const body = pick([...this.#bodies(), this.inner]);
    const [at, other] = [below(body.length), below(body.length)];
    pick([
      () => Object.assign(body[at], { test: pick(TESTS) }),
      () => body.forEach((step) => void Object.assign(step, { test: "2 > 1" })),
      () => body[at].value++,
      () => body.splice(at, 0, this.#step(0, false)),
      () => body.length > 1 && body.splice(at, 1),
      () => body.splice(other, 0, ...body.splice(at, 1)),
      () => Object.assign(body[at], { id: `s${this.#ids++}` }),
      () => body.splice(at, 1, { id: `s${this.#ids++}`, kind: "if", value: 1, body: [body[at]] }),
    ])();
  }

  files() {
    return [this.main.map(write), { inner: { params: { n: { schema: {} } }, steps: this.inner.map(write) } }];
  }
}

function write({ id, kind, tag, value, test, body, continues }) {
  const judged = { ...(test && holds(test)), ...(continues && { on_fail: { continue: {}, max_triggers: 99 } }) };
  if (kind === "pay") return pay(id, { tag, value }, judged);
  if (kind === "read") return read(id, { value }, judged);
  if (kind === "assert") return { id, ...holds("true"), ...judged };
  if (kind === "ask") return confirm(id);
  if (kind === "call") return { id, call: "./inner.flow.yaml", inputs: { n: value } };
  if (kind === "if") return when(id, `${value} % 3 != 0`, body.map(write));
  const loop = each(id, JSON.stringify([0, 1].slice(0, 1 + (value % 2))), body.map(write));
  return { ...loop, foreach: { ...loop.foreach, as: `item_${id}` } };
}

const isInside = (place, outer) => place === outer || place.startsWith(`${outer}/`) || place.startsWith(`${outer}[`);
const seen = { refused: 0, repeated: 0, rejudged: 0, rebased: 0, reopened: 0 };

/** Answers questions up to a random point. A gate for a write that was sent before would be one that no preview named. */
async function goOn(run, { below }) {
  let state = await run.rest();
  while (state.requests.length > 0 && below(5) > 0) {
    const [{ kind, reason }] = state.requests;
    expect(reason).not.toContain("sent before");
    state = await run.answer({ decision: kind === "approval" ? "proceed" : "go" });
  }
  return state;
}

async function editOnce(run, sketch, state) {
  const { below, pick } = sketch.dice;
  for (let edits = 1 + below(2); edits > 0; edits--) sketch.edit();
  const definition = await run.edited(...sketch.files());
  if (definition.driver.hash === state.definition) return state;
  const choices = { definition, forceReexecute: below(6) === 0 ? [pick(sketch.ids())] : [] };
  let preview = await run.run.preview(choices);
  if (preview.outcome !== "compatible") {
    seen.refused++;
    await expect(run.run.continue(choices)).rejects.toMatchObject({ code: "needs_consent" });
    choices.allowMutatingReexec = preview.repeats.map(({ consent }) => consent);
    preview = await run.run.preview(choices);
  }
  expect(await run.run.state()).toEqual(state);
  await run.run.continue({ ...choices, stopAfter: below(4) === 0 ? pick(sketch.ids()) : undefined });
  const after = await goOn(run, sketch.dice);
  expect(after.blocked?.code ?? "breakpoint").toBe("breakpoint");
  const log = await run.log();
  compare(preview, log.slice(0, state.length), log.slice(state.length), after);
  if (["completed", "failed"].includes(state.status)) seen.reopened++;
  return after;
}

function compare(preview, before, after, state) {
  const ofType = (log, type) => log.filter(({ payload }) => payload.type === type);
  const placed = (fate) => preview.steps.filter((step) => step.fate === fate).map(({ place }) => place);
  expect(after[0].payload.alignmentReport).toEqual(preview.details);
  const isFinished = (place) =>
    ofType(before, "stepExited").some((event) => placeOf(event) === place && event.payload.state === "judged");
  const intents = ofType(after, "actionIntent");
  for (const place of [...placed("kept"), ...placed("rejudged")].filter(
    (kept) => isFinished(kept) && !preview.resumeAt?.startsWith(kept),
  )) {
    expect(intents.map(placeOf)).not.toContain(place);
  }
  const isPassedOver = (event) => ["skipped", "blocked"].includes(after[after.indexOf(event) + 1]?.payload.state);
  const entered = ofType(after, "stepEntered")
    .filter((event) => !isPassedOver(event))
    .map(placeOf);
  const fresh = entered.filter((place) => !placed("kept").includes(place) && !placed("rejudged").includes(place));
  const toRun = preview.steps.filter(({ fate }) => fate === "new" || fate === "rerun").map(({ place }) => place);
  expect(fresh.filter((place) => !toRun.some((outer) => isInside(place, outer)))).toEqual([]);
  if (toRun[0] === preview.resumeAt && state.status !== "blocked") expect(fresh[0]).toBe(preview.resumeAt);
  // A step that needs a new approval may be listed without the rounds that lead to it.

  const isGated = (place) => preview.steps.some((step) => step.place === place && step.reason?.includes("asked again"));
  if (state.status === "completed")
    expect(toRun.filter((place) => !entered.includes(place) && !isGated(place))).toEqual([]);
  for (const { place, reason } of preview.steps.filter(({ fate }) => fate === "rejudged")) {
    const last = after.findLast((event) => placeOf(event) === place);
    expect(reason).toContain(`→ ${last.payload.verdict?.status ?? "unverified"}`);
    seen.rejudged++;
  }
  // Inside a loop or a callee a write is meant to go out once for each round or call, so its place tells them apart.
  const identity = (event) => (/\[|→/.test(placeOf(event)) ? placeOf(event) : event.payload.argsSnapshot.tag);
  const writes = (log) => ofType(log, "actionIntent").filter(({ payload }) => payload.actionName === "pay");
  const sent = new Set(writes(before).map(identity));
  expect(new Set(writes(after).map(identity)).size).toBe(writes(after).length);
  for (const event of writes(after).filter((again) => sent.has(identity(again)))) {
    expect(
      preview.repeats.filter(({ place, allowed }) => allowed && isInside(placeOf(event), place)),
      placeOf(event),
    ).not.toEqual([]);
    seen.repeated++;
  }
  seen.rebased += ofType(after, "callFramePushed").filter(({ payload }) => payload.rebase).length;
}

test("a preview is what then happens, a refusal appends nothing, and no write repeats unless it is named", {
  timeout: 600_000,
}, async () => {
  const numbers = fc.array(fc.noBias(fc.nat(9999)), { minLength: 400, maxLength: 400 });
  const property = fc.asyncProperty(numbers, async (drawn) => {
    const sketch = new Sketch(dice(drawn));
    const [main, callees] = sketch.files();
    const start = sketch.dice.below(2) === 0 ? { stopAt: sketch.dice.pick(sketch.ids()) } : {};
    const run = await started(main, { provider: bank(), callees, start });
    let state = await goOn(run, sketch.dice);
    for (let round = 0; round < 3; round++) state = await editOnce(run, sketch, state);
    expect(run.provider.count()).toBe((await run.payloads("actionIntent")).length);
    await run.engine.close();
  });
  await fc.assert(property, { seed: 20_301, numRuns: RUNS, endOnFailure: true });
  expect(Object.entries(seen).filter(([, count]) => count === 0)).toEqual([]);
});
