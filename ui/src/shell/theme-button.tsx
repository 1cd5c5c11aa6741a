import { type ReactNode, useLayoutEffect, useState, useSyncExternalStore } from "react";
import { Icon } from "../parts/icon.tsx";

const THEME_KEY = "keelson.theme";
const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");

function onPreference(listener: () => void): () => void {
  PREFERS_DARK.addEventListener("change", listener);
  return () => PREFERS_DARK.removeEventListener("change", listener);
}

/** The theme follows the system, unless the other one has been chosen here. */
export function ThemeButton(): ReactNode {
  const system = useSyncExternalStore(onPreference, () => (PREFERS_DARK.matches ? "dark" : "light"));
  const [chosen, setChosen] = useState(() => localStorage.getItem(THEME_KEY));
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = chosen ?? "";
    if (chosen === null) localStorage.removeItem(THEME_KEY);
    else localStorage.setItem(THEME_KEY, chosen);
  }, [chosen]);
  const other = (chosen ?? system) === "dark" ? "light" : "dark";
  const label = `Use the ${other} theme`;
  return (
    <button
      type="button"
      className="icon-button"
      aria-label={label}
      title={label}
      onClick={() => setChosen(other === system ? null : other)}
    >
      <Icon name={other === "dark" ? "moon" : "sun"} />
    </button>
  );
}
