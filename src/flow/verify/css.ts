import { createRequire } from "node:module";
import type { Options } from "css-select";
import type { UiNode } from "./tree.ts";

const require = createRequire(import.meta.url);

/** A frozen tree does not record these, and the selector engine would answer "no" for them. */
const LIVE_STATES = ["hover", "active", "visited"];

/** Tells whether the node at an index matches. Throws for a selector that the tree cannot answer. */
export function cssMatcher(nodes: readonly UiNode[], css: string): (index: number) => boolean {
  if (nodes.some((node) => node.tag === undefined)) throw new Error("the tree has no DOM");
  const refuse = (state: string) => (): never => {
    throw new Error(`the tree does not record :${state}`);
  };
  const pseudos = Object.fromEntries(LIVE_STATES.map((state) => [state, refuse(state)]));
  const { compile } = require("css-select") as typeof import("css-select");
  const query = compile<Element, Element>(css, { adapter, pseudos, relativeSelector: false });
  const elements = link(nodes);
  return (index) => {
    const element = elements[index];
    return element !== undefined && query(element);
  };
}

interface Element {
  node: UiNode;
  parent: Element | null;
  previous: Element | null;
  children: Element[];
}

function link(nodes: readonly UiNode[]): Element[] {
  const elements: Element[] = [];
  for (const node of nodes) {
    const parent = elements[node.parent ?? -1] ?? null;
    const element = { node, parent, previous: parent?.children.at(-1) ?? null, children: [] };
    parent?.children.push(element);
    elements.push(element);
  }
  return elements;
}

function attribute({ node: { attributes = {} } }: Element, name: string): string | undefined {
  return Object.hasOwn(attributes, name) ? attributes[name] : undefined;
}

const adapter: Options<Element, Element>["adapter"] = {
  isTag: (element): element is Element => element !== undefined,
  getName: ({ node }) => node.tag ?? "",
  getText: ({ node }) => node.text ?? "",
  getParent: ({ parent }) => parent,
  getChildren: ({ children }) => children,
  getSiblings: (element) => element.parent?.children ?? [element],
  prevElementSibling: ({ previous }) => previous,
  getAttributeValue: attribute,
  hasAttrib: (element, name) => attribute(element, name) !== undefined,
  removeSubsets: (elements) => elements,
};
