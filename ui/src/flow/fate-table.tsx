import type { ReactNode } from "react";
import type { PreviewStep } from "../../../src/kernel/preview.ts";
import { Badge, type Look } from "../parts/badge.tsx";

const FATE_LOOKS: Record<PreviewStep["fate"], Look> = {
  kept: { label: "Kept", tone: "good", icon: "check" },
  rejudged: { label: "Judged again", tone: "info", icon: "eye" },
  rerun: { label: "Run again", tone: "warn", icon: "fold" },
  new: { label: "New", tone: "info", icon: "play" },
  dropped: { label: "Dropped", tone: "neutral", icon: "dash" },
  blocked: { label: "Blocked", tone: "bad", icon: "stop" },
};

export function FateTable({ steps }: { steps: PreviewStep[] }): ReactNode {
  return (
    <div className="card">
      <table className="fate-table">
        <thead>
          <tr>
            <th scope="col">Step</th>
            <th scope="col">Fate</th>
            <th scope="col">Why</th>
          </tr>
        </thead>
        <tbody>
          {steps.map(({ place, fate, reason }) => (
            <tr key={place + fate}>
              <td className="mono">{place}</td>
              <td>
                <Badge {...FATE_LOOKS[fate]} />
              </td>
              <td className="muted">{reason}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
