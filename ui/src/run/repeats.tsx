import type { ReactNode } from "react";
import type { Repeat } from "../../../src/kernel/preview.ts";
import { count } from "../format.ts";
import { Icon } from "../parts/icon.tsx";
import { LongText } from "../parts/long-text.tsx";

interface Props {
  repeats: Repeat[];
  /** The consents that have been given. */
  allowed: string[];
  onChange(allowed: string[]): void;
}

const ALLOW_ALL_ABOVE = 5;

export function allowsAll(repeats: Repeat[], allowed: string[]): boolean {
  const given = new Set(allowed);
  return repeats.every(({ consent }) => given.has(consent));
}

/** The writes that a fork or an edit would send again, with a box to tick for each consent that they need. */
export function Repeats({ repeats, allowed, onChange }: Props): ReactNode {
  if (repeats.length === 0) return null;
  const groups = Map.groupBy(repeats, ({ consent }) => consent);
  const given = new Set(allowed);
  const toggle = (consent: string): void => onChange(given.delete(consent) ? [...given] : [...given, consent]);
  return (
    <>
      <div className="notice tone-warn">
        <Icon name="alert" />
        <div>This can send {count(repeats.length, "write")} a second time. Tick what you allow.</div>
        {groups.size > ALLOW_ALL_ABOVE && (
          <button type="button" className="button small" onClick={() => onChange([...groups.keys()])}>
            Tick all
          </button>
        )}
      </div>
      {[...groups].map(([consent, writes]) => (
        <label key={consent} className="repeat">
          <input type="checkbox" checked={given.has(consent)} onChange={() => toggle(consent)} />
          {writes.map(({ place, write, reason }) => (
            <span key={place + write}>
              <code>
                <LongText text={write} />
              </code>
              <small>
                At {place}: {reason}
              </small>
            </span>
          ))}
        </label>
      ))}
    </>
  );
}
