import { type ReactNode, useState } from "react";
import { count } from "../format.ts";

const FIRST_CHARACTERS = 2000;

export function LongText({ text }: { text: string }): ReactNode {
  const [shown, setShown] = useState(FIRST_CHARACTERS);
  return (
    <>
      <bdi className="long-text">{text.slice(0, shown)}</bdi>
      {text.length > shown && (
        <button type="button" className="more" onClick={() => setShown(shown * 10)}>
          {count(text.length - shown, "more character")}
        </button>
      )}
    </>
  );
}
