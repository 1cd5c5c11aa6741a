import { useEffect, useEffectEvent } from "react";

const TYPING = "textarea, select, input:not([type=range], [type=radio], [type=checkbox])";

/** Single keys that work anywhere on the page, except while typing or in a dialog. */
export function useShortcuts(actions: Record<string, () => void>): void {
  const onKey = useEffectEvent((event: KeyboardEvent): void => {
    if (event.metaKey || (event.ctrlKey && !event.getModifierState("AltGraph"))) return;
    if ((event.target as Element).closest(TYPING) || document.querySelector("dialog[open]")) return;
    const action = actions[event.key];
    if (action === undefined) return;
    event.preventDefault();
    action();
  });
  useEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}
