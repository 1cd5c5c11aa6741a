import { type ReactNode, useState } from "react";
import { isExactNumber } from "../../../src/log/json/number.ts";
import { isJsonObject, type Json } from "../../../src/log/json/value.ts";
import { stringifyExact } from "../../../src/log/json/write.ts";
import { showWire } from "../../../src/log/value-codec-show.ts";
import { count } from "../format.ts";
import { CopyButton } from "./copy.tsx";
import { LongText } from "./long-text.tsx";

const MEMBERS_AT_ONCE = 50;
const OPEN_LEVELS = 3;

/** Any logged value. What is deep or long is rendered only when asked for, so size does not matter. */
export function Value({ value }: { value: unknown }): ReactNode {
  const isText = typeof value === "string";
  return (
    <div className="value">
      <CopyButton label="Copy the value" text={() => (isText ? value : stringifyExact(value ?? null))} />
      {isText && value !== "" ? <LongText text={value} /> : <Member value={value} depth={0} />}
    </div>
  );
}

function Member({ value, depth }: { value: unknown; depth: number }): ReactNode {
  if (typeof value === "string") {
    return (
      <span className="json-string">
        "<LongText text={value} />"
      </span>
    );
  }
  if (typeof value !== "object" || value === null || isExactNumber(value)) {
    return <span className="json-literal">{String(value)}</span>;
  }
  if (isJsonObject(value) && "$keelson" in value) {
    return (
      <span className="json-literal">
        <LongText text={showWire(value as Json)} />
      </span>
    );
  }
  return <Members value={value} depth={depth} />;
}

function Members({ value, depth }: { value: object; depth: number }): ReactNode {
  const [shown, setShown] = useState(depth < OPEN_LEVELS ? MEMBERS_AT_ONCE : 0);
  const isList = Array.isArray(value);
  const members = isList ? value : Object.entries(value).filter(([, member]) => member !== undefined);
  const first = isList ? Object.entries(value.slice(0, shown)) : members.slice(0, shown);
  const hidden = members.length - shown;
  // The frame around a value stands for its outermost braces.
  const [opening, closing] = isList ? "[]" : depth > 0 || members.length === 0 ? "{}" : "";
  return (
    <>
      {opening}
      {first.map(([key, member]) => (
        <div className={opening && "json-member"} key={key}>
          {!isList && <span className="json-key">{key}: </span>}
          <Member value={member} depth={depth + 1} />
        </div>
      ))}
      {hidden > 0 && (
        <button type="button" className="more" onClick={() => setShown(shown * 2 + MEMBERS_AT_ONCE)}>
          {count(hidden, `${shown > 0 ? "more " : ""}${isList ? "item" : "key"}`)}
        </button>
      )}
      {closing}
    </>
  );
}
