import { type ReactNode, useEffect, useState } from "react";
import { relativeTime } from "../format.ts";

export function Time({ atMs }: { atMs: number }): ReactNode {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick((tick) => tick + 1), 20_000);
    return () => clearInterval(timer);
  }, []);
  const date = new Date(atMs);
  return (
    <time dateTime={date.toJSON()} title={date.toLocaleString()}>
      {relativeTime(atMs, Date.now())}
    </time>
  );
}
