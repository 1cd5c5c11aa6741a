import type { ElementHandle } from "playwright-core";
import { ELEMENT_STATES, type ElementState } from "../../flow/ir.ts";
import { checkState } from "../../flow/verify/select.ts";
import { InDoubt } from "../../kernel/effect-errors.ts";
import { KeelsonError } from "../../log/errors.ts";
import type { JsonObject } from "../../log/json/value.ts";
import type { Action, ActionCall } from "../define/definition.ts";
import { notApplied } from "../define/failure.ts";
import { allowedUrl } from "../hosts.ts";
import { BOOLEAN, NUMBER, object, SCALAR, type Scalar, STRING } from "../schemas.ts";
import { find, isStale, type LooseSelector, locate, stale, waitUntil } from "./locate.ts";
import type { Live, Tab } from "./tab.ts";

type Call = ActionCall<Tab>;
type ElementArgs = { element: LooseSelector };
type Prepare<Args> = (args: Args, live: Live, call: Call) => Promise<() => Promise<unknown>>;

const TEXT = {
  anyOf: [STRING, object({ value: STRING }, { mode: { enum: ["exact", "contains"] }, caseSensitive: BOOLEAN })],
};
const CONTEXT = object({ contextKind: { const: "web" } }, { contextId: STRING });
const element = {
  ...object(
    {},
    { css: STRING, role: STRING, name: STRING, identifier: STRING, text: TEXT, value: STRING, context: CONTEXT },
  ),
  minProperties: 1,
};
const ELEMENT_FACTS = object({
  role: STRING,
  name: STRING,
  text: STRING,
  value: STRING,
  visible: BOOLEAN,
  enabled: BOOLEAN,
  cssPath: STRING,
});
const MAX_LISTED = 100;
const LOAD_MS = 5000;
const NEVER_SENT = /ERR_(CONNECTION_REFUSED|NAME_NOT_RESOLVED|ADDRESS_UNREACHABLE|INTERNET_DISCONNECTED)/;

/** The deadline belongs to the call. Its signal ends Playwright's waiting, which could otherwise act long after. */
type Limits = { timeout: 0; signal: AbortSignal };
const limitsOf = ({ signal }: Call): Limits => ({ timeout: 0, signal });

export const ACTIONS: Record<string, Action<Tab>> = {
  "web.navigate": pageAction({ input: object({ url: STRING }), output: { status: NUMBER, title: STRING } }, navigate),
  "dom.query": pageAction(
    { input: object({ element }), output: { count: NUMBER, elements: { type: "array", items: ELEMENT_FACTS } } },
    query,
  ),
  "element.click": elementAction({}, (handle, limits) => handle.click(limits), canBeClicked),
  "element.fill": elementAction(
    { value: SCALAR },
    (handle, limits, { value }: { value: Scalar }) => handle.fill(String(value), limits),
    canBeFilled,
  ),
  "element.clear": elementAction({}, (handle, limits) => handle.fill("", limits), canBeFilled),
  "element.select": elementAction(
    { value: SCALAR },
    (handle, limits, { value }: { value: Scalar }) => handle.selectOption(String(value), limits),
    hasOption,
  ),
  "element.press": elementAction({ key: STRING }, (handle, limits, { key }: { key: string }) =>
    handle.press(key, limits),
  ),
  "element.waitFor": pageAction(
    { input: object({ element }, { state: { enum: [...ELEMENT_STATES] } }), output: { matched: BOOLEAN } },
    waitFor,
  ),
  "page.observe": pageAction({ input: object({}) }, async () => async () => {}),
  "page.screenshot": pageAction({ input: object({}) }, async () => async () => {}),
  "pointer.click": pageAction({ input: object({ x: NUMBER, y: NUMBER }), mutates: true }, clickAt),
};

/** What every action shares: the page, a trace, and afterwards the URL, which is also noted for the next segment. */
function pageAction<Args>(
  spec: { input: JsonObject; output?: JsonObject; mutates?: boolean },
  prepare: Prepare<Args>,
): Action<Tab> {
  return {
    inputSchema: spec.input,
    outputSchema: object({ url: STRING, ...spec.output }),
    mutates: spec.mutates,
    async prepare(args, call) {
      const tab = call.target;
      const live = await tab.live({ restoreUrl: call.actionName !== "web.navigate" });
      const context = { contextKind: "web", contextId: "main", documentEpoch: tab.documentEpoch } as const;
      const fallback = {
        mode: "coordinateFallback",
        context,
        fallbackReason: "semanticInteractionUnavailable",
      } as const;
      call.report(call.channel === "coordinate" ? fallback : { mode: "webSemantic", context });
      const act = await prepare(args as Args, live, call).catch((error: unknown) => {
        throw tab.lost ?? error;
      });
      return () => perform(act, live, call);
    },
  };
}

async function perform(act: () => Promise<unknown>, live: Live, call: Call): Promise<JsonObject> {
  const { page, trace } = live;
  trace.restart();
  const output = await act().catch(async (error: unknown) => {
    await trace.errorPageShown;
    const { lost } = call.target;
    if (lost) throw call.effect === "mutating" ? new InDoubt(lost.message) : lost;
    if (trace.unanswered === undefined) throw error;
  });
  await trace.errorPageShown;
  // A page that is slow to load is for the assertions to judge.
  await page.waitForLoadState("load", { timeout: LOAD_MS }).catch(() => {});
  // The action is done even if the next segment has to start from an older page.
  await call.target.save(live).catch(() => {});
  if (trace.unanswered !== undefined)
    throw new InDoubt(`The page sent a request that got no answer: ${trace.unanswered}`);
  if (trace.entries.length > 0) call.attach(JSON.stringify(call.redact(trace.entries)), "application/json");
  return { url: page.url(), ...(output as JsonObject | undefined) };
}

function elementAction<Args>(
  more: JsonObject,
  act: (handle: ElementHandle, limits: Limits, args: Args) => Promise<unknown>,
  ready?: (handle: ElementHandle, args: Args, remainingMs: number) => Promise<string | undefined>,
): Action<Tab> {
  return pageAction(
    { input: object({ element, ...more }), mutates: true },
    async (args: Args & ElementArgs, live, call) => {
      const handle = await locate(live, args.element, call, async (found, remainingMs) =>
        ready?.(found, args, remainingMs),
      );
      return async () => {
        await act(handle, limitsOf(call), args).catch((error: Error) => {
          throw /Element is not attached to the DOM/.test(error.message) ? stale() : new Error(firstLine(error));
        });
        handle.dispose().catch(() => {});
      };
    },
  );
}

/** Playwright adds a log of the call, with what was typed. */
function firstLine(error: Error): string {
  return error.message.split("\n")[0] ?? "";
}

async function canBeClicked(handle: ElementHandle, _args: unknown, remainingMs: number): Promise<string | undefined> {
  try {
    await handle.click({ trial: true, timeout: Math.max(remainingMs, 1000) });
    return undefined;
  } catch (error) {
    if (isStale(error) || (error as Error).name !== "TimeoutError") throw error;
    return "it is covered, moving or out of reach";
  }
}

async function canBeFilled(handle: ElementHandle): Promise<string | undefined> {
  const editable = await handle.isEditable().catch((error: Error) => {
    throw isStale(error) ? error : notApplied("element_not_editable", firstLine(error));
  });
  return editable ? undefined : "it is read-only";
}

async function hasOption(handle: ElementHandle, { value }: { value: Scalar }): Promise<string | undefined> {
  const found = await handle.evaluate(
    (node, wanted) =>
      node instanceof HTMLSelectElement &&
      [...node.options].some((option) => !option.disabled && [option.value, option.label].includes(wanted)),
    String(value),
  );
  return found ? undefined : `it is not a list with the option ${JSON.stringify(value)}`;
}

async function navigate(args: { url: string }, { page, trace }: Live, call: Call): Promise<() => Promise<JsonObject>> {
  const url = allowedUrl(args.url, call.target.options.hosts);
  return async () => {
    const response = await page
      .goto(url.href, { waitUntil: "domcontentloaded", ...limitsOf(call) })
      .catch((error: Error) => {
        const hops = trace.entries.filter((entry) => "url" in entry);
        // A redirect to a host that is not allowed looks like a name that does not resolve.
        if (hops.length > 1) allowedUrl(String(hops.at(-1)?.url), call.target.options.hosts);
        if (hops.length > 1 || !NEVER_SENT.test(error.message)) throw new Error(firstLine(error));
        throw notApplied("connection_failed", firstLine(error), { retry: true });
      });
    // A change of fragment alone has no response.
    return { status: response?.status() ?? 200, title: await page.title().catch(() => "") };
  };
}

async function query(args: ElementArgs, live: Live, call: Call): Promise<() => Promise<JsonObject>> {
  const { matches } = await waitUntil(call, () => find(live, args.element, call, call.redact));
  const elements = matches
    .slice(0, MAX_LISTED)
    .map(
      ({ role, name, text, value, visible, enabled, cssPath }) =>
        ({ role, name, text, value, visible, enabled, cssPath }) as JsonObject,
    );
  return async () => ({ count: matches.length, elements });
}

async function waitFor(
  args: ElementArgs & { state?: ElementState },
  live: Live,
  call: Call,
): Promise<() => Promise<JsonObject>> {
  const matched = await waitUntil(call, async () => {
    const { holds, reason } = checkState(await find(live, args.element, call), args.state ?? "visible");
    return holds ? { matched: true } : reason;
  });
  return async () => matched;
}

async function clickAt({ x, y }: { x: number; y: number }, { page }: Live, call: Call): Promise<() => Promise<void>> {
  const { width, height } = call.target.options.viewport;
  if (x < 0 || y < 0 || x >= width || y >= height)
    throw new KeelsonError("bind_arguments_invalid", {
      message: `The point ${x}, ${y} is outside the viewport of ${width} by ${height}.`,
    });
  // Through the root element, since only an element's click waits for the navigation that it starts.
  const root = page.locator(":root");
  const origin = await root.boundingBox();
  return () =>
    root.click({ position: { x: x - (origin?.x ?? 0), y: y - (origin?.y ?? 0) }, force: true, ...limitsOf(call) });
}
