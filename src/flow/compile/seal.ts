import type { YamlFile } from "../../tools/yaml.ts";
import type { FlowIR, SourceMapEntry } from "../ir.ts";
import { effectHash, irHash, judgeHash } from "../ir-hash.ts";
import { hashedSteps, stepPointers, walkSteps } from "../ir-walk.ts";
import { defined, type Unit } from "./unit.ts";

/** Fills in the hashes, the features and the source map. `file` is the flow's path from the root flow's folder. */
export function seal(unit: Unit, draft: FlowIR, file: string, spanOf: YamlFile["spanOf"]): FlowIR {
  for (const step of hashedSteps(draft))
    Object.assign(step, { effectHash: effectHash(step), judgeHash: judgeHash(step) });
  const attempts = [...walkSteps(draft.body)].flatMap((step) => (step.kind === "action" ? step.binding.attempts : []));
  const requiredFeatures = [...new Set(attempts.flatMap(({ requiresFeature }) => requiresFeature ?? []))].sort();
  const sourceMap = [...stepPointers(draft.body)].map(([irPath, step]): SourceMapEntry => {
    const { path, origin } = unit.placeOf(step);
    const uses = origin.map((use) => ({ macro: use.macro, file, span: spanOf(use.path) }));
    return defined({ irPath, file, span: spanOf(path), origin: uses.length > 0 ? uses : undefined });
  });
  const flow = { ...draft, requiredFeatures, sourceMap };
  return { ...flow, irHash: irHash(flow) };
}
