import type { LanguageModelV4 } from "@ai-sdk/provider";
import { assert, describeError } from "../../log/errors.ts";
import type { AssertionOutcomeRecord, ObservationRecord, VerifyChannel } from "../../log/flow/events.ts";
import type { Assertion } from "../ir.ts";
import { type Answer, checkState, checkText, select } from "./select.ts";
import type { UiTree } from "./tree.ts";
import { askVision } from "./vision.ts";

/** What an assertion is judged from. It holds no provider, so judging live and judging later are the same. */
export interface Material {
  observation: ObservationRecord | undefined;
  readEvidence(sha256: string): Promise<Uint8Array | undefined>;
  vision?: LanguageModelV4;
  signal?: AbortSignal;
}

export interface Verification {
  outcome: AssertionOutcomeRecord;
  /** A pass that came from a channel other than the first. */
  degraded: boolean;
}

/** Judges an element or visual assertion. The first channel that can answer decides; with none, it is unknown. */
export async function verify(assertion: Assertion, material: Material): Promise<Verification> {
  const { assertId, verifyVia } = assertion;
  // Vision must not overrule a tree, whatever order a hand-written IR gives.
  const channels = verifyVia.toSorted((a, b) => Number(a === "vision") - Number(b === "vision"));
  const gaps: string[] = [];
  for (const channel of channels) {
    const { holds, reason } = await ask(channel, assertion, material).catch(
      (error: unknown): Answer => ({ holds: undefined, reason: describeError(error) }),
    );
    if (holds !== undefined) {
      const after = gaps.length === 0 ? "" : ` (${gaps.join("; ")})`;
      const outcome = { assertId, result: holds ? "pass" : "fail", channel, reason: reason + after } as const;
      return { outcome, degraded: holds && gaps.length > 0 };
    }
    gaps.push(`${channel}: ${reason}`);
  }
  return { outcome: { assertId, result: "unknown", reason: gaps.join("; ") }, degraded: false };
}

async function ask(channel: VerifyChannel, assertion: Assertion, material: Material): Promise<Answer> {
  if (channel === "vision") return askScreenshot(assertion, material);
  const { predicate } = assertion;
  assert(
    predicate.type === "elementState" || predicate.type === "elementText",
    `a tree cannot judge ${predicate.type}`,
  );
  const { bytes } = await read("uiSnapshot", material);
  const tree: UiTree = JSON.parse(new TextDecoder().decode(bytes));
  if (!Array.isArray(tree?.nodes) || !tree.context) throw new Error("the stored tree is not a UiTree");
  if (channel === "dom" && tree.nodes.some((node) => node.tag === undefined)) throw new Error("the tree has no DOM");
  const selection = select(tree, predicate.selector);
  return predicate.type === "elementState"
    ? checkState(selection, predicate.state)
    : checkText(selection, predicate.match);
}

async function askScreenshot({ predicate, visionPrompt }: Assertion, material: Material): Promise<Answer> {
  const { prompt: claim, region } =
    predicate.type === "visual" ? predicate : { prompt: visionPrompt, region: undefined };
  if (claim === undefined) throw new Error("the assertion has no visual prompt");
  if (!material.vision) throw new Error("no vision model is configured; the setting `vision` takes one");
  const { bytes, mediaType } = await read("screenshot", material);
  return askVision(material.vision, { claim, region, screenshot: bytes, mediaType, signal: material.signal });
}

async function read(
  part: "screenshot" | "uiSnapshot",
  material: Material,
): Promise<{ bytes: Uint8Array; mediaType: string }> {
  const { observation } = material;
  if (!observation) throw new Error("nothing was observed");
  const noun = part === "screenshot" ? part : "tree";
  const evidence = observation[part];
  const omission = observation[`${part}Omission`];
  if (!evidence) throw new Error(`the observation has no ${noun}${omission ? ` (${omission})` : ""}`);
  const bytes = await material.readEvidence(evidence.sha256);
  if (!bytes) throw new Error(`the ${noun} is not in the store`);
  return { bytes, mediaType: evidence.asset.mediaType };
}
