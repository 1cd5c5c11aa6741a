import { type ReactNode, useRef } from "react";
import type { RunFilter } from "../../../src/server/client.ts";
import { STATUSES } from "../../../src/store/rows.ts";
import { STATUS_LOOKS } from "../parts/badge.tsx";
import { setParams } from "../route.ts";
import { useShortcuts } from "../shortcuts.ts";

export function readFilter(params: URLSearchParams): RunFilter {
  const status = STATUSES.find((known) => known === params.get("status"));
  return {
    status: status && [status],
    name: params.get("definition") ?? undefined,
    labels: readLabels(params.get("label") ?? ""),
  };
}

/** `team=billing, env=prod`. A comma that is not followed by another `key=` belongs to its value. */
function readLabels(text: string): Record<string, string> | undefined {
  const pairs = text.split(/,(?=[^,=]+=)/).flatMap((pair) => {
    const [, key, value = ""] = /^([^=]+)=(.*)$/.exec(pair.trim()) ?? [];
    return key === undefined ? [] : [[key.trim(), value.trim()]];
  });
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}

export function Filters({ params, names }: { params: URLSearchParams; names: string[] }): ReactNode {
  const labelInput = useRef<HTMLInputElement>(null);
  useShortcuts({ "/": () => labelInput.current?.focus() });
  const [definition, label] = [params.get("definition") ?? "", params.get("label") ?? ""];
  const isIncomplete = label.trim() !== "" && readLabels(label) === undefined;
  return (
    <search className="filters">
      {isIncomplete && <small>Write a label as key=value</small>}
      <input
        ref={labelInput}
        type="search"
        aria-label="Label"
        placeholder="Label, as key=value"
        value={label}
        onChange={({ target }) => setParams({ label: target.value })}
      />
      <select
        aria-label="Status"
        value={params.get("status") ?? ""}
        onChange={({ target }) => setParams({ status: target.value })}
      >
        <option value="">Any status</option>
        {STATUSES.map((status) => (
          <option key={status} value={status}>
            {STATUS_LOOKS[status].label}
          </option>
        ))}
      </select>
      <select
        aria-label="Definition"
        value={definition}
        onChange={({ target }) => setParams({ definition: target.value })}
      >
        <option value="">Any definition</option>
        {[...new Set([...names, definition])]
          .filter(Boolean)
          .sort()
          .map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
      </select>
    </search>
  );
}
