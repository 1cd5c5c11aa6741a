import type { ReactNode } from "react";
import { shortId } from "../format.ts";
import { href, runHref } from "../route.ts";

export function RunLink({ id }: { id: string }): ReactNode {
  return (
    <a className="mono" href={runHref(id)} title={id}>
      {shortId(id)}
    </a>
  );
}

/** Each label leads to the runs that have it. */
export function Labels({ labels, most = Infinity }: { labels: Record<string, string>; most?: number }): ReactNode {
  const pairs = Object.entries(labels);
  return (
    <>
      {pairs.slice(0, most).map(([key, value]) => (
        <a key={key} className="label" href={href(["runs"], { label: `${key}=${value}` })} title={`${key}=${value}`}>
          <span>{key}</span> {value}
        </a>
      ))}
      {pairs.length > most && <small>+{pairs.length - most}</small>}
    </>
  );
}
