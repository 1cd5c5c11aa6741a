import type { ReactNode } from "react";
import { describeError } from "../../../src/log/errors.ts";
import { Icon, type IconName } from "./icon.tsx";

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Loading(): ReactNode {
  return (
    <div className="empty loading" role="status">
      <Icon name="spinner" />
      Loading…
    </div>
  );
}

/** What went wrong and, when the server says, the next move. */
export function Failure({ error }: { error: unknown }): ReactNode {
  if (error === undefined) return null;
  const { message = describeError(error), hint, code } = error as { message?: string; hint?: string; code?: string };
  return (
    <div className="notice tone-bad" role="alert">
      <Icon name="alert" />
      <div>
        <strong>{message}</strong>
        {hint && <p>{hint}</p>}
      </div>
      {typeof code === "string" && <code>{code}</code>}
    </div>
  );
}
