import type { CDPSession } from "playwright-core";

const ELEMENT_NODE = 1;
const TEXT_NODE = 3;
/** Inputs whose value is not drawn as text. */
const UNWRITTEN_INPUTS = ["checkbox", "radio", "hidden", "range", "color", "image"];

export interface DomElement {
  backendId: number;
  parent: number | undefined;
  tag: string;
  attributes: Record<string, string>;
  cssPath: string;
  visible: boolean;
  /** What is drawn in the element and its descendants, spaces as written. */
  text: string;
  value: string;
}

const takeSnapshot = (cdp: CDPSession) =>
  cdp.send("DOMSnapshot.captureSnapshot", { computedStyles: ["display", "visibility"] });
type Snapshot = Awaited<ReturnType<typeof takeSnapshot>>;

/** One node of the snapshot's columns. */
interface Row {
  type: number;
  parent: number;
  backendId: number;
  name: string;
  data: string;
  value: string | undefined;
  attributes: Record<string, string>;
  box?: { inline: boolean; shown: boolean; hasArea: boolean };
}

/** The elements of the main document in order, with shadow trees flattened into it. */
export async function readDom(cdp: CDPSession): Promise<DomElement[]> {
  const rows = toRows(await takeSnapshot(cdp));
  const elements = toElements(rows);
  gatherText(rows, elements);
  return [...elements.values()];
}

function toRows({ documents: [document], strings }: Snapshot): Row[] {
  if (!document) return [];
  const { nodes, layout } = document;
  const text = (index: number | undefined): string => strings[index ?? -1] ?? "";
  const values = new Map(
    [nodes.inputValue, nodes.textValue].flatMap(
      (rare) => rare?.index.map((node, at) => [node, text(rare.value[at])] as const) ?? [],
    ),
  );
  const [checked, selected] = [new Set(nodes.inputChecked?.index), new Set(nodes.optionSelected?.index)];
  const rows = (nodes.nodeType ?? []).map((type, index): Row => {
    const flat = (nodes.attributes?.[index] ?? []).map(text);
    const pairs = flat.flatMap((name, at) =>
      at % 2 === 0 && name !== "checked" && name !== "selected" ? [[name.toLowerCase(), flat[at + 1]]] : [],
    );
    // The live state stands in for these attributes, so that :checked works on the frozen tree.
    const state = { ...(checked.has(index) && { checked: "" }), ...(selected.has(index) && { selected: "" }) };
    return {
      type,
      parent: nodes.parentIndex?.[index] ?? -1,
      backendId: nodes.backendNodeId?.[index] ?? 0,
      name: text(nodes.nodeName?.[index]).toLowerCase(),
      data: text(nodes.nodeValue?.[index]),
      value: values.get(index),
      attributes: { ...Object.fromEntries(pairs), ...state },
    };
  });
  for (const [at, index] of layout.nodeIndex.entries()) {
    const [display = "", visibility] = (layout.styles[at] ?? []).map(text);
    const [, , width = 0, height = 0] = layout.bounds[at] ?? [];
    const row = rows[index];
    if (row)
      row.box = { inline: display === "inline", shown: visibility === "visible", hasArea: width > 0 && height > 0 };
  }
  return rows;
}

/** By row. Pseudo-elements are left out: they would shift `:nth-child`. */
function toElements(rows: readonly Row[]): Map<number, DomElement> {
  const elements = new Map<number, DomElement>();
  const places = new Map<number, { index: number; children: number }>();
  for (const [at, row] of rows.entries()) {
    const place = places.get(row.parent);
    if (row.type !== ELEMENT_NODE || row.name.startsWith("::") || (!place && elements.size > 0)) continue;
    const tag = /^[a-z][a-z\d-]*$/.test(row.name) ? row.name : "*";
    const isPassword = row.attributes.type?.toLowerCase() === "password";
    const hide = (value: string): string => (isPassword && value !== "" ? "[REDACTED]" : value);
    places.set(at, { index: elements.size, children: 0 });
    elements.set(at, {
      backendId: row.backendId,
      parent: place?.index,
      tag: row.name,
      attributes: { ...row.attributes, ...(row.attributes.value && { value: hide(row.attributes.value) }) },
      cssPath: place ? `${elements.get(row.parent)?.cssPath}>${tag}:nth-child(${++place.children})` : tag,
      visible: row.box?.shown === true && row.box.hasArea,
      text: "",
      value: hide(row.value ?? ""),
    });
  }
  return elements;
}

/** Walks backwards, so that each element is whole before its parent takes its text. */
function gatherText(rows: readonly Row[], elements: Map<number, DomElement>): void {
  const chosen = new Map<number, { text: string; value: string }>();
  for (const [at, row] of [...rows.entries()].reverse()) {
    const [element, parent] = [elements.get(at), elements.get(row.parent)];
    if (!parent) continue;
    if (row.type === TEXT_NODE && (row.box?.shown || parent.tag === "option" || row.data.trim() === ""))
      parent.text = row.data + parent.text;
    if (!element) continue;
    if (element.tag === "option") {
      element.value = row.attributes.value ?? element.text.trim();
      const list = parent.tag === "optgroup" ? (rows[row.parent]?.parent ?? -1) : row.parent;
      if ("selected" in row.attributes) chosen.set(list, element);
      continue;
    }
    element.value = chosen.get(at)?.value ?? element.value;
    if (row.value !== undefined || element.tag === "select") {
      const written = element.visible && !UNWRITTEN_INPUTS.includes(row.attributes.type?.toLowerCase() ?? "");
      element.text = written ? (chosen.get(at)?.text ?? element.value) : "";
    }
    // With display: contents, an element has no box of its own.
    if (!row.box) element.visible ||= element.text.trim() !== "";
    if (element.visible && !rows[row.parent]?.box) parent.visible = true;
    const gap = row.box && (!row.box.inline || element.tag === "br") ? " " : "";
    parent.text = gap + element.text + gap + parent.text;
  }
}
