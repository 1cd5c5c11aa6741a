import { useMemo, useSyncExternalStore } from "react";

export type Params = Record<string, string | number | undefined>;

export interface Route {
  path: string[];
  params: URLSearchParams;
}

// Browsers limit how often a page may rewrite its address, and a scrubber moves faster than that.
const ADDRESS_DELAY_MS = 150;

const listeners = new Set<() => void>();
let current = location.hash;
let pendingWrite: number | undefined;

addEventListener("hashchange", () => show(location.hash));

function show(hash: string): void {
  clearTimeout(pendingWrite);
  current = hash;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function parse(hash: string): Route {
  const [, path = "", query] = /^#?\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  return { path: path.split("/").filter(Boolean).map(decodeSegment), params: new URLSearchParams(query) };
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => current);
  return useMemo(() => parse(hash), [hash]);
}

export function href(path: string[], params: Params = {}): string {
  const given = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
  return `#/${path.map(encodeURIComponent).join("/")}${query && `?${query}`}`;
}

export function runHref(runId: string, view?: string, params?: Params): string {
  return href(view === undefined ? ["runs", runId] : ["runs", runId, view], params);
}

/** Changes what the page shows without adding to the browser's history. */
export function setParams(changes: Params): void {
  const { path, params } = parse(current);
  show(href(path, { ...Object.fromEntries(params), ...changes }));
  pendingWrite = window.setTimeout(() => history.replaceState(null, "", current), ADDRESS_DELAY_MS);
}

export function positionParam(params: URLSearchParams, name: string): number | undefined {
  const text = params.get(name) ?? "";
  return /^\d+$/.test(text) ? Number(text) : undefined;
}
