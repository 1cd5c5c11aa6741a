import { isJsonObject, type Json, type JsonObject } from "../../log/json/value.ts";
import type { Step, StepBase } from "../ir.ts";
import { lowerInvoke, lowerVerb } from "./actions.ts";
import { lowerAssertions } from "./assertions.ts";
import { type Place, within } from "./diagnostics.ts";
import { lowerHandlers, lowerQuestion, lowerRetry, UNSEALED } from "./handlers.ts";
import { expandMacro } from "./macros.ts";
import { describeValue, readShape, reportUnknownKey } from "./shape.ts";
import { defined, type Unit } from "./unit.ts";
import { type Head, MACRO_USE_SHAPE, type SharedSource, STEP_SHAPES, type StepSource } from "./vocabulary.ts";

type OwnFields<Kind = Step> = Kind extends Step ? Omit<Kind, keyof StepBase> : never;

/** `prefix` is what the ids of steps from a macro start with. */
interface Site {
  unit: Unit;
  place: Place;
  prefix: string;
}

const LOWERINGS: { [Kind in Head]: (source: StepSource<Kind>, site: Site) => OwnFields } = {
  invoke: (source, { unit, place }) => lowerInvoke(unit, source, place),
  tap: (source, { unit, place }) => lowerVerb(unit, "tap", source, source.tap, place),
  set_value: (source, { unit, place }) => lowerVerb(unit, "set_value", source, source.set_value, place),
  clear: (source, { unit, place }) => lowerVerb(unit, "clear", source, source.clear, place),
  wait_for: (source, { unit, place }) => lowerVerb(unit, "wait_for", source, source.wait_for, place),
  find: (source, { unit, place }) => lowerVerb(unit, "find", source, source.find, place),
  observe: (source, { unit, place }) => lowerVerb(unit, "observe", source, {}, place),
  screenshot: (source, { unit, place }) => lowerVerb(unit, "screenshot", source, {}, place),
  call: ({ call, inputs }, { unit, place }) => ({
    kind: "call",
    flowRef: unit.callee(call, within(place, "call")),
    inputs: unit.exprs(inputs, within(place, "inputs")),
  }),
  human: ({ human, timeout_ms }, { unit, place }) => lowerQuestion(unit, human, timeout_ms, within(place, "human")),
  if: (source, { unit, place, prefix }) => ({
    kind: "if",
    cond: unit.expr(source.if, within(place, "if")),
    // biome-ignore lint/suspicious/noThenProperty: the IR names the key, and its value is no function
    then: lowerSteps(unit, source.then, within(place, "then"), prefix),
    else: source.else && lowerSteps(unit, source.else, within(place, "else"), prefix),
  }),
  foreach: ({ foreach }, { unit, place, prefix }) => ({
    kind: "foreach",
    items: unit.expr(foreach.in, within(place, "foreach", "in")),
    as: foreach.as,
    body: lowerSteps(unit, foreach.steps, within(place, "foreach", "steps"), prefix),
  }),
  let: (source, { unit, place }) => ({ kind: "let", bindings: unit.exprs(source.let, within(place, "let")) }),
  expect: ({ expect }, { unit, place }) => ({
    kind: "assert",
    observe: "fresh",
    assertions: lowerAssertions(unit, expect, within(place, "expect")),
  }),
};

const HEADS = Object.keys(STEP_SHAPES) as Head[];
export const STEP_KEYS = [...new Set(Object.values(STEP_SHAPES).flatMap(({ shape }) => Object.keys(shape)))];

export function lowerSteps(unit: Unit, sources: Json[], place: Place, prefix = ""): Step[] {
  return sources.flatMap((source, index) => {
    const site = { unit, place: within(place, index), prefix };
    if (!isJsonObject(source)) {
      unit.diagnostics.add("shape", site.place, `A step must be a map with an id, not ${describeValue(source)}.`);
      return [];
    }
    const head = findHead(source, site);
    if (head === undefined) return [];
    return HEADS.includes(head as Head) ? lowerStep(head as Head, source, site) : lowerMacroUse(head, source, site);
  });
}

function findHead(source: JsonObject, { unit, place }: Site): string | undefined {
  const macros = unit.source.macros ?? {};
  const keys = Object.keys(source);
  const heads = keys.filter((key) => key !== "expect" && (HEADS.includes(key as Head) || Object.hasOwn(macros, key)));
  const [head, second] = heads;
  if (second !== undefined) {
    const hint = heads.includes("if") ? "Put the step under then." : "Make two steps of it.";
    const message = `A step does one thing, but this one has both ${head} and ${second}.`;
    unit.diagnostics.add("head", within(place, second), message, { part: "key", hint });
    return undefined;
  }
  if (head !== undefined) return head;
  const unknown = keys.filter((key) => !STEP_KEYS.includes(key));
  for (const key of unknown) reportUnknownKey(key, [...Object.keys(macros), ...STEP_KEYS], place, unit.diagnostics);
  if (unknown.length > 0) return undefined;
  if ("expect" in source) return "expect";
  unit.diagnostics.add("head", place, "This step does nothing.", { hint: `Give it one of ${HEADS.join(", ")}.` });
  return undefined;
}

function lowerStep<Kind extends Head>(head: Kind, value: JsonObject, site: Site): Step[] {
  const { unit, place } = site;
  const source = readShape(STEP_SHAPES[head as Head], value, place, unit.diagnostics);
  if (source === undefined) return [];
  const { kind, ...own } = LOWERINGS[head](source as StepSource<Kind>, site);
  return [unit.placed(defined({ kind, ...lowerShared(source, site), ...own }) as Step, place)];
}

function lowerShared(source: SharedSource, { unit, place, prefix }: Site): StepBase {
  const stepId = prefix + source.id;
  return {
    stepId,
    ...UNSEALED,
    checkpoint: source.checkpoint ?? prefix === "",
    preflight: source.preflight && lowerAssertions(unit, source.preflight, within(place, "preflight")),
    retry: source.retry && lowerRetry(source.retry),
    timeoutMs: source.timeout_ms,
    handlers: lowerHandlers(unit, source, stepId, place),
  };
}

function lowerMacroUse(macro: string, source: JsonObject, { unit, place, prefix }: Site): Step[] {
  const extra = Object.keys(source).find((key) => key !== "id" && key !== macro);
  if (extra !== undefined) {
    const message = `A use of a macro takes only an id and its arguments, not "${extra}".`;
    unit.diagnostics.add("macro", within(place, extra), message, {
      part: "key",
      hint: "Put it on a step of the macro.",
    });
    return [];
  }
  if (!readShape(MACRO_USE_SHAPE, source, place, unit.diagnostics)) return [];
  const id = `${prefix}${source.id}`;
  const body = expandMacro(unit, macro, { ...source, id }, place);
  return lowerSteps(unit, body.steps, body.place, `${id}:`);
}
