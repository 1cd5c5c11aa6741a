import { type ReactNode, useState } from "react";
import { whole } from "../format.ts";
import logo from "../logo.svg";
import { Badge } from "../parts/badge.tsx";
import { Icon } from "../parts/icon.tsx";
import { href } from "../route.ts";
import { useShortcuts } from "../shortcuts.ts";
import { ShortcutsDialog } from "./shortcuts-dialog.tsx";
import { ThemeButton } from "./theme-button.tsx";

interface Props {
  section: string;
  /** How many requests are open. */
  waiting: number;
  isOffline: boolean;
}

export function TopBar({ section, waiting, isOffline }: Props): ReactNode {
  const [showsKeys, setShowsKeys] = useState(false);
  useShortcuts({
    r: () => location.assign(href(["runs"])),
    i: () => location.assign(href(["inbox"])),
    "?": () => setShowsKeys(true),
  });
  return (
    <header className="top-bar">
      <span className="brand">
        <img src={logo} alt="" />
        Keelson
      </span>
      <nav aria-label="Main">
        <a href={href(["runs"])} aria-current={section === "runs" && "page"}>
          <Icon name="list" />
          Runs
        </a>
        <a href={href(["inbox"])} aria-current={section === "inbox" && "page"}>
          <Icon name="inbox" />
          Inbox {waiting > 0 && <span className="tally tone-warn">{whole(waiting)}</span>}
        </a>
      </nav>
      <span role="status">
        {isOffline && <Badge tone="bad" icon="alert" label="The server does not answer. Retrying…" />}
      </span>
      <button
        type="button"
        className="icon-button"
        aria-label="Keyboard shortcuts"
        title="Keyboard shortcuts (?)"
        onClick={() => setShowsKeys(true)}
      >
        <Icon name="keyboard" />
      </button>
      <ThemeButton />
      {showsKeys && <ShortcutsDialog onClose={() => setShowsKeys(false)} />}
    </header>
  );
}
