import type { VerifyChannel } from "../../log/flow/events.ts";
import { type Assertion, type Predicate, type Selector, type TextMatch, VERIFY_CHANNELS } from "../ir.ts";
import { taggedHash } from "../ir-hash.ts";
import { type Place, within } from "./diagnostics.ts";
import { warnOfDeadSelector } from "./lint.ts";
import { defined, inOrder, type Unit } from "./unit.ts";
import type { AssertionSource, SelectorSource, TextMatchSource } from "./vocabulary.ts";

const FORMS = "Write expr; or element with one of state, text and value; or visual.";

export function lowerAssertions(unit: Unit, sources: AssertionSource[], place: Place): Assertion[] {
  const ids = new Set<string>();
  return sources.flatMap((source, index) => {
    const at = within(place, index);
    const assertion = lowerAssertion(unit, source, at);
    if (assertion === undefined) return [];
    if (ids.has(assertion.assertId)) {
      const hint = "Remove the repeated assertion, or give it an assert_id of its own.";
      unit.diagnostics.add("duplicate", at, `Two assertions of this step have the id ${assertion.assertId}.`, { hint });
    }
    ids.add(assertion.assertId);
    return [unit.placed(assertion, at)];
  });
}

export function lowerSelector({ text, ...fields }: SelectorSource): Selector {
  return defined({ ...fields, text: text === undefined ? undefined : lowerTextMatch(text) });
}

/** Reports a chain that is out of order or names a channel that the target lacks. */
export function checkChain(
  unit: Unit,
  chain: string[],
  order: readonly string[],
  offered: string[],
  place: Place,
): void {
  if (inOrder(chain, order).join() !== chain.join()) {
    unit.diagnostics.add("chain", place, `Name each channel at most once, in the order ${order.join(", ")}.`);
  }
  for (const channel of chain.filter((name) => !offered.includes(name))) {
    const hint =
      offered.length > 0 ? `It has ${offered.join(", ")}.` : "Add browser to provider, or judge outputs with expr.";
    unit.diagnostics.add("chain", place, `The flow's provider has no ${channel} channel for this.`, { hint });
  }
}

function lowerTextMatch(source: TextMatchSource): TextMatch {
  const { value, mode = "exact", caseSensitive = false } = typeof source === "string" ? { value: source } : source;
  return { value, mode, caseSensitive };
}

function lowerAssertion(unit: Unit, source: AssertionSource, place: Place): Assertion | undefined {
  const predicate = lowerPredicate(unit, source, place);
  if (predicate === undefined) {
    unit.diagnostics.add("shape", place, "This is not one assertion.", { hint: FORMS });
    return undefined;
  }
  const hint = "Only expr can hold one. To compare an element with a value, use a find step and judge its output.";
  unit.refuseExpressions({ ...source, expr: null }, place, hint);
  const digest = taggedHash("pointlock-compiler/1/assertId", predicate.type === "expr" ? predicate.expr : predicate);
  return defined({
    assertId: source.assert_id ?? `${predicate.type}-${digest.slice("sha256:".length).slice(0, 8)}`,
    predicate,
    verifyVia: verifyChain(unit, source, predicate, source.verify_via ? within(place, "verify_via") : place),
    visionPrompt: source.element && source.visual,
    onMissingInput: "unknown",
  });
}

function lowerPredicate(unit: Unit, source: AssertionSource, place: Place): Predicate | undefined {
  const { assert_id, verify_via, ...fields } = source;
  const { expr, element, state, visual, region } = fields;
  const only = (...keys: string[]): boolean => Object.keys(fields).every((key) => keys.includes(key));
  if (expr !== undefined)
    return only("expr") ? { type: "expr", expr: unit.expr(expr, within(place, "expr")) } : undefined;
  if (element === undefined) {
    return visual && only("visual", "region") ? defined({ type: "visual", prompt: visual, region }) : undefined;
  }
  const selector = lowerSelector(element);
  warnOfDeadSelector(unit, selector, within(place, "element"));
  if (state && only("element", "visual", "state")) return { type: "elementState", selector, state };
  const text = fields.text ?? fields.value;
  if (text === undefined || !only("element", "visual", fields.text ? "text" : "value")) return undefined;
  return { type: "elementText", selector, match: lowerTextMatch(text) };
}

function verifyChain(unit: Unit, source: AssertionSource, predicate: Predicate, place: Place): VerifyChannel[] {
  const refuse = (message: string): void => unit.diagnostics.add("chain", place, message);
  if (predicate.type === "expr") {
    if (source.verify_via) refuse("An expr assertion reads outputs, so it takes no verify_via.");
    return [];
  }
  const { screen } = unit.targets;
  const first: VerifyChannel[] = predicate.type === "visual" ? [] : [screen?.platform === "web" ? "dom" : "uiTree"];
  const chain = source.verify_via ?? [...first, ...(source.visual ? (["vision"] as const) : [])];
  // Vision needs only a screenshot, which every provider with a screen takes.
  const offered = screen?.channels.verify.length ? [...new Set([...screen.channels.verify, "vision"])] : [];
  checkChain(unit, chain, VERIFY_CHANNELS, offered, place);
  if (predicate.type === "visual" && chain.join() !== "vision")
    refuse("A visual assertion is verified by vision alone.");
  if (chain.includes("vision") && !source.visual)
    refuse("Vision needs a prompt: add visual, saying what should be seen.");
  if (!chain.includes("vision") && source.visual)
    refuse("The visual prompt is never used: end verify_via with vision.");
  return chain;
}
