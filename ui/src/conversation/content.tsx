import type { ReactNode } from "react";
import { oneLine } from "../format.ts";
import { LongText } from "../parts/long-text.tsx";
import { Value } from "../parts/value.tsx";
import type { Part } from "./parts.ts";

/** A model's words are shown as it wrote them, never as Markdown or HTML. */
export function Content({ parts }: { parts: Part[] }): ReactNode {
  // biome-ignore lint/suspicious/noArrayIndexKey: the parts of a logged message never move
  return parts.map((part, index) => <ContentPart key={index} part={part} />);
}

function ContentPart({ part }: { part: Part }): ReactNode {
  if (part.type === "other") return <Value value={part.value} />;
  if (part.type === "call") {
    return (
      <p className="call mono">
        <strong>{part.tool}</strong>({oneLine(part.input)})
      </p>
    );
  }
  return (
    <p className={part.type}>
      <LongText text={part.text} />
    </p>
  );
}
