import type { ReactNode } from "react";
import { Dialog } from "../parts/dialog.tsx";

const SHORTCUTS = [
  [["r"], "Go to the runs"],
  [["i"], "Go to the inbox"],
  [["/"], "Filter the runs or the timeline"],
  [["j", "k"], "Next or previous run, event or step"],
  [["1", "2", "3"], "Switch between the views of a run"],
  [["[", "]"], "Move the scrubber by one event"],
  [["l"], "Return to the latest event"],
  [["?"], "Show this list"],
] as const;

export function ShortcutsDialog({ onClose }: { onClose(): void }): ReactNode {
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl className="facts">
        {SHORTCUTS.map(([keys, meaning]) => (
          <div key={meaning}>
            <dt>
              {keys.map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{meaning}</dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
