import { useEffect, useEffectEvent, useState } from "react";

export interface Query<Data> {
  /** Kept when a later attempt fails. */
  data?: Data;
  error?: unknown;
}

export const LIVE_MS = 2000;

const changes = new EventTarget();

document.addEventListener("visibilitychange", () => document.hidden || refresh());

/** Asks again, at once, for everything on the page that can change or that failed to load. */
export function refresh(): void {
  changes.dispatchEvent(new Event("change"));
}

/** Loads whenever `key` changes and, with `everyMs`, keeps the answer fresh while the tab is in view. */
export function useQuery<Data>(key: string, load: () => Promise<Data>, everyMs?: number): Query<Data> {
  const [state, setState] = useState<Query<Data> & { key?: string }>({});
  const loadLatest = useEffectEvent(load);
  useEffect(() => {
    let timer: number | undefined;
    let latest = 0;
    const ask = async (): Promise<void> => {
      clearTimeout(timer);
      const turn = ++latest;
      const answer: Query<Data> = await loadLatest().then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      if (turn !== latest) return;
      setState((before) => ({ key, data: before.key === key ? before.data : undefined, ...answer }));
      if (everyMs !== undefined) timer = window.setTimeout(() => document.hidden || ask(), everyMs);
      else if (answer.error === undefined) changes.removeEventListener("change", ask);
    };
    changes.addEventListener("change", ask);
    void ask();
    return () => {
      latest++;
      clearTimeout(timer);
      changes.removeEventListener("change", ask);
    };
  }, [key, everyMs]);
  return state.key === key ? state : {};
}
