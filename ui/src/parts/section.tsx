import type { ReactNode } from "react";
import { Value } from "./value.tsx";

export function Section({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <div className="section">
      <h3>{title}</h3>
      {children}
    </div>
  );
}

/** Left out when there is no value. */
export function ValueSection({ title, value }: { title: string; value: unknown }): ReactNode {
  if (value === undefined) return null;
  return (
    <Section title={title}>
      <Value value={value} />
    </Section>
  );
}

/** Names with their values. One without a value is left out. */
export function Facts({ facts, inline = false }: { facts: Record<string, ReactNode>; inline?: boolean }): ReactNode {
  const known = Object.entries(facts).filter(([, value]) => value !== undefined && value !== false && value !== "");
  if (known.length === 0) return null;
  return (
    <dl className={inline ? "facts inline" : "facts"}>
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
