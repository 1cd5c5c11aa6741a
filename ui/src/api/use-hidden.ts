import { useSyncExternalStore } from "react";

/** A browser has only six connections to a server, so a tab that is out of view gives up its streams. */
export function useHidden(): boolean {
  return useSyncExternalStore(subscribe, () => document.hidden);
}

function subscribe(listener: () => void): () => void {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}
