import type { CDPSession } from "playwright-core";
import { collapseSpace } from "../../flow/verify/select.ts";
import type { UiNode, UiTree } from "../../flow/verify/tree.ts";
import { KeelsonError } from "../../log/errors.ts";
import { type DomElement, readDom } from "./dom.ts";

export interface Frozen {
  tree: UiTree;
  /** Chromium's id for each node. */
  backendIds: Map<UiNode, number>;
}

const MAX_ELEMENTS = 20_000;

type Accessible = { role: string; name: string; disabled: boolean };

/** Chromium's own names for what ARIA calls otherwise, or gives no role. */
const ROLES: Record<string, string> = { image: "img", none: "", generic: "" };

/** The page's elements with the roles and names that Chromium gives a screen reader. No script runs in the page. */
export async function freeze(cdp: CDPSession, redact: (text: string) => string): Promise<Frozen> {
  const elements = await readDom(cdp);
  // The accessibility tree is the costly part.
  if (elements.length > MAX_ELEMENTS)
    throw new KeelsonError("page_too_large", {
      message: `The page has ${elements.length} elements; ${MAX_ELEMENTS} can be read.`,
    });
  const accessible = await readAccessibility(cdp);
  const backendIds = new Map(
    elements.map((element) => [toNode(element, accessible.get(element.backendId), redact), element.backendId]),
  );
  return { tree: { context: { contextKind: "web", contextId: "main" }, nodes: [...backendIds.keys()] }, backendIds };
}

async function readAccessibility(cdp: CDPSession): Promise<Map<number | undefined, Accessible>> {
  const { nodes } = await cdp.send("Accessibility.getFullAXTree");
  return new Map(
    nodes
      .filter(({ ignored }) => !ignored)
      .map(({ backendDOMNodeId, role, name, properties = [] }) => [
        backendDOMNodeId,
        {
          role: ROLES[role?.value] ?? String(role?.value ?? ""),
          name: String(name?.value ?? ""),
          disabled: properties.some((property) => property.name === "disabled" && property.value.value === true),
        },
      ]),
  );
}

function toNode(element: DomElement, accessible: Accessible | undefined, redact: (text: string) => string): UiNode {
  const { parent, tag, attributes, cssPath, visible, value } = element;
  // Redacted first: collapsing the spaces inside a secret would hide it from the redactor.
  const text = collapseSpace(redact(element.text));
  const name = collapseSpace(accessible?.name ?? "");
  return {
    ...(parent !== undefined && { parent }),
    role: accessible?.role ?? "",
    name: name === collapseSpace(element.text) ? text : name,
    identifier: attributes.id ?? "",
    text,
    value,
    visible,
    enabled: !(accessible?.disabled ?? "disabled" in attributes),
    tag,
    attributes,
    cssPath,
  };
}
