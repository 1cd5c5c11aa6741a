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
export function Labels({ labels }: { labels: Record<string, string> }): ReactNode {
  return Object.entries(labels).map(([key, value]) => (
    <a key={key} className="label" href={href(["runs"], { label: `${key}=${value}` })}>
      <span>{key}</span> {value}
    </a>
  ));
}
