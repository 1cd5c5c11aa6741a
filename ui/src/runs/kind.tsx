import type { ReactNode } from "react";
import { inWords } from "../format.ts";
import { Glyph } from "../parts/badge.tsx";

const KINDS = ["agent", "graph", "flow", "workflow"] as const;

export function KindGlyph({ kind }: { kind: string }): ReactNode {
  return <Glyph icon={KINDS.find((known) => known === kind) ?? "workflow"} tone="neutral" label={inWords(kind)} />;
}
