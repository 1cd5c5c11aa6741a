import type { ReactNode } from "react";

interface Props {
  /** Names the side panel. */
  label: string;
  side: ReactNode;
  wideSide?: boolean;
  children: ReactNode;
}

/** A view with the details of its selection beside it. */
export function Split({ label, side, wideSide = false, children }: Props): ReactNode {
  return (
    <div className={wideSide ? "split wide-side" : "split"}>
      <div className="split-main">{children}</div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <section className="split-side" aria-label={label} tabIndex={0}>
        {side}
      </section>
    </div>
  );
}
