import { useEffect, useState } from "react";
import type { Run } from "../../../src/server/client.ts";
import { api } from "../api/client.ts";
import { useHidden } from "../api/use-hidden.ts";

/** The text of replies as it is streamed, by the position of each call. The log has a reply only once it is whole. */
export function useDrafts({ id, status }: Run): Map<number, string> {
  const [drafts, setDrafts] = useState(new Map<number, string>());
  const isLive = !useHidden() && status === "running";
  useEffect(() => {
    if (!isLive) return;
    const stop = new AbortController();
    const texts = new Map<number, string>();
    let frame = 0;
    const follow = async (): Promise<void> => {
      for await (const part of api().tokens(id, { signal: stop.signal })) {
        if (part.type === "text") texts.set(part.call, (texts.get(part.call) ?? "") + part.delta);
        if (part.type === "drop") texts.delete(part.call);
        cancelAnimationFrame(frame);
        frame = requestAnimationFrame(() => setDrafts(new Map(texts)));
      }
    };
    // Whatever stops this stream stops the log's too, and is reported there.
    follow().catch(() => {});
    return () => stop.abort();
  }, [id, isLive]);
  return drafts;
}
