import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ElementHandle } from "playwright-core";
import type { Selector } from "../../flow/ir.ts";
import { describeCount, type Selection, select } from "../../flow/verify/select.ts";
import { KeelsonError } from "../../log/errors.ts";
import type { ActionCall } from "../define/definition.ts";
import { notApplied } from "../define/failure.ts";
import { freeze } from "./freeze.ts";
import type { Live, Tab } from "./tab.ts";

/** As a flow writes it in `invoke`, where `text` may be a string and its options may be left out. */
export type LooseSelector = Omit<Selector, "text"> & {
  text?: string | (Partial<Selector["text"]> & { value: string });
};

export type Found = Selection & { backendId: number | undefined };

const POLL_MS = 50;
const NAVIGATED =
  /context was destroyed|Cannot find context|navigated|No node with given id|does not belong to the document|not attached to the DOM/i;

export function isStale(error: unknown): boolean {
  return error instanceof Error && NAVIGATED.test(error.message.split("\n")[0] ?? "");
}

/** Finds elements in a fresh tree, by the same rules by which assertions find them in a stored one. */
export async function find(
  { cdp }: Live,
  element: LooseSelector,
  call: ActionCall<Tab>,
  redact = (text: string): string => text,
): Promise<Found> {
  const { tree, backendIds } = await freeze(cdp, redact);
  const selection = select(tree, tighten(element, call));
  if (selection.doubt)
    throw new KeelsonError("bind_arguments_invalid", { message: `The selector is no use: ${selection.doubt}.` });
  const [first] = selection.matches;
  return { ...selection, backendId: first && backendIds.get(first) };
}

function tighten({ text, css, ...fields }: LooseSelector, { channel }: ActionCall<Tab>): Selector {
  const match = typeof text === "string" ? { value: text } : text;
  const selector: Selector = { ...fields, ...(match && { text: { mode: "exact", caseSensitive: false, ...match } }) };
  // In an act chain the tree is the fallback for when the css has changed. `invoke` has no chain and keeps it.
  const isFallback = channel === "uiTree" && Object.keys(selector).some((field) => field !== "context");
  return isFallback ? selector : { ...selector, css };
}

/** Looks again until `look` gives no excuse. The wait ends a little before the deadline, so that it can say why. */
export async function waitUntil<Result extends object>(
  call: ActionCall<Tab>,
  look: (remainingMs: number) => Promise<Result | string>,
): Promise<Result> {
  const budgetMs = (call.deadlineAtMs - Date.now()) * 0.8;
  const waitMs = Math.round(
    call.actionTimeoutMs === undefined ? Math.min(budgetMs, call.target.options.waitMs) : budgetMs,
  );
  const endAtMs = Date.now() + waitMs;
  for (;;) {
    const seen = await look(Math.max(1, endAtMs - Date.now())).catch((error: unknown) => {
      if (isStale(error)) return undefined;
      throw error;
    });
    if (typeof seen === "object") return seen;
    if (Date.now() >= endAtMs)
      throw seen === undefined ? stale() : notApplied("element_not_ready", `After ${waitMs} ms, ${seen}.`);
    await sleep(POLL_MS, undefined, { signal: call.signal });
  }
}

export function stale(): Error {
  return notApplied("target_stale", "The element left the page before it could be used.", { retry: true });
}

/** The one element that matches, once it is visible and enabled and `ready` has nothing against it. */
export function locate(
  live: Live,
  element: LooseSelector,
  call: ActionCall<Tab>,
  ready?: (handle: ElementHandle, remainingMs: number) => Promise<string | undefined>,
): Promise<ElementHandle> {
  return waitUntil(call, async (remainingMs) => {
    const found = await find(live, element, call);
    const [node, second] = found.matches;
    if (second) throw notApplied("element_ambiguous", `${describeCount(found)}. Narrow the selector to one.`);
    if (!node || found.backendId === undefined) return describeCount(found);
    if (!node.visible || !node.enabled)
      return `${describeCount(found)}, but it is ${node.visible ? "disabled" : "hidden"}`;
    const handle = await toHandle(live, found.backendId);
    const objection = await ready?.(handle, remainingMs);
    return objection === undefined ? handle : `${describeCount(found)}, but ${objection}`;
  });
}

/** Playwright cannot take a DevTools node, so the node is passed to it through the page. */
async function toHandle({ cdp, page }: Live, backendNodeId: number): Promise<ElementHandle> {
  const key = randomUUID();
  const { object } = await cdp.send("DOM.resolveNode", { backendNodeId, objectGroup: key });
  await cdp.send("Runtime.callFunctionOn", {
    objectId: object.objectId,
    functionDeclaration: "function (key) { globalThis[key] = this; }",
    arguments: [{ value: key }],
  });
  await cdp.send("Runtime.releaseObjectGroup", { objectGroup: key });
  const handle = await page.evaluateHandle((name) => {
    const node: unknown = Reflect.get(globalThis, name);
    Reflect.deleteProperty(globalThis, name);
    return node as Element;
  }, key);
  if (!handle.asElement()) throw new Error("The page navigated.");
  return handle;
}
