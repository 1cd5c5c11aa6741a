import { describeError } from "../../log/errors.ts";
import type { ElementState, Selector, TextMatch } from "../ir.ts";
import { cssMatcher } from "./css.ts";
import type { UiNode, UiTree } from "./tree.ts";

/** `holds` is undefined when the material does not settle the question. */
export type Answer = { holds: boolean | undefined; reason: string };

export interface Selection {
  selector: Selector;
  matches: UiNode[];
  /** Why there may be more matches than those found. */
  doubt?: string;
}

/** The nodes that fit every field of the selector. */
export function select({ context, nodes }: UiTree, selector: Selector): Selection {
  const wanted = selector.context ?? context;
  if (wanted.contextKind !== context.contextKind || (wanted.contextId ?? context.contextId) !== context.contextId)
    return { selector, matches: [], doubt: "the tree shows another context" };
  try {
    const fitsCss = selector.css === undefined ? () => true : cssMatcher(nodes, selector.css);
    const fits = nodes.map((node, index) => {
      const fit = fitsFields(node, selector);
      return fit !== false && fitsCss(index) && fit;
    });
    if (selector.text) dropAncestors(nodes, fits);
    const doubt = fits.includes(undefined) ? "a node lacks an attribute that the selector needs" : undefined;
    return { selector, matches: nodes.filter((_, index) => fits[index]), doubt };
  } catch (error) {
    return { selector, matches: [], doubt: `the css cannot be evaluated: ${describeError(error)}` };
  }
}

function fitsFields(node: UiNode, { role, name, identifier, value, text }: Selector): boolean | undefined {
  // An accent can be stored in two ways, and an editor may not use the page's.
  const same = (wanted: string | undefined, actual: string | null | undefined): boolean | undefined =>
    wanted === undefined || (typeof actual === "string" ? actual.normalize() === wanted.normalize() : undefined);
  const fits = [
    same(role, node.role),
    same(name, node.name),
    node.attributes?.["data-testid"] === identifier || same(identifier, node.identifier),
    same(value, node.value),
    text === undefined || (typeof node.text === "string" ? fitsText(node.text, text) : undefined),
  ];
  if (fits.includes(false)) return false;
  return fits.includes(undefined) ? undefined : true;
}

/** A node's text is also its ancestors' text; the innermost one is the one meant. */
function dropAncestors(nodes: readonly UiNode[], fits: (boolean | undefined)[]): void {
  const holdsMatch = new Set<number | undefined>();
  for (let index = nodes.length - 1; index >= 0; index--) {
    if (fits[index] || holdsMatch.has(index)) holdsMatch.add(nodes[index]?.parent);
    if (holdsMatch.has(index)) fits[index] = false;
  }
}

export function collapseSpace(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}

function fitsText(text: string, { value, mode, caseSensitive }: TextMatch): boolean {
  const plain = (raw: string): string => collapseSpace(caseSensitive ? raw : raw.toLowerCase()).normalize();
  // A blank needle would be found in anything.
  return mode === "exact" || plain(value) === "" ? plain(text) === plain(value) : plain(text).includes(plain(value));
}

export function checkState(selection: Selection, state: ElementState): Answer {
  const { matches, doubt } = selection;
  if (state === "present" || state === "absent") {
    if (matches.length === 0 && doubt) return { holds: undefined, reason: doubt };
    return { holds: matches.length > 0 === (state === "present"), reason: describeCount(selection) };
  }
  return checkOnlyMatch(selection, (node, subject) => {
    const holds = node[state] ?? undefined;
    if (holds === undefined) return { holds, reason: `the tree does not say whether ${subject} is ${state}` };
    return { holds, reason: `${subject} is ${holds ? "" : "not "}${state}` };
  });
}

export function checkText(selection: Selection, match: TextMatch): Answer {
  return checkOnlyMatch(selection, ({ text }, subject) => {
    if (typeof text !== "string") return { holds: undefined, reason: `the tree has no text for ${subject}` };
    const holds = fitsText(text, match);
    const wanted = `, expected ${match.mode === "exact" ? "" : "it to contain "}${quote(match.value)}`;
    return { holds, reason: `${subject} reads ${quote(text)}${holds ? "" : wanted}` };
  });
}

function checkOnlyMatch(selection: Selection, check: (node: UiNode, subject: string) => Answer): Answer {
  const { matches, doubt, selector } = selection;
  if (doubt && matches.length < 2) return { holds: undefined, reason: doubt };
  const [node] = matches;
  if (node && matches.length === 1) return check(node, describeSelector(selector));
  return { holds: false, reason: `${describeCount(selection)}, expected exactly one` };
}

export function describeCount({ matches: { length }, selector }: Selection): string {
  return `${length || "no"} ${length > 1 ? "elements match" : "element matches"} ${describeSelector(selector)}`;
}

function describeSelector({ context: _context, text, ...fields }: Selector): string {
  const named = Object.entries({ ...fields, text: text?.value }).filter(([, value]) => value !== undefined);
  return `{${named.map(([field, value]) => `${field}: ${JSON.stringify(value)}`).join(", ")}}`;
}

function quote(text: string): string {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text);
}
