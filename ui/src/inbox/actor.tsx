import type { ReactNode } from "react";
import { api, DEFAULT_ACTOR, saveActor, savedActor } from "../api/client.ts";
import { useQuery } from "../api/use-query.ts";

/** The name that goes into the log with each answer. */
export function Actor(): ReactNode {
  const known = useQuery("capabilities", () => api().capabilities()).data?.actor;
  if (known !== undefined) return <p className="muted">Answers are recorded as {known}</p>;
  return (
    <label className="actor">
      Record answers as
      <input
        defaultValue={savedActor()}
        placeholder={DEFAULT_ACTOR}
        maxLength={100}
        onChange={({ target }) => saveActor(target.value)}
      />
    </label>
  );
}
