import { KeelsonError } from "../errors.ts";
import { HANDLER_HOOKS, type HandlerHook, type PathFrame, PHASES, type Phase, type RunPath } from "./events.ts";

/** The string form, such as `restock@0a1b2c3d/each[2]/order#1:observe`. */
export function formatRunPath(path: readonly PathFrame[]): string {
  return render(path, (hash) => `@${hash.replace("sha256:", "").slice(0, 8)}`);
}

/** Names a step across edits: its path without hashes and without a trailing attempt, phase or assertion. */
export function instanceOf(path: readonly PathFrame[]): string {
  const length = path.findLastIndex(namesInstance) + 1;
  return render(length === path.length ? path : path.slice(0, length), unpinned);
}

const unpinned = (): string => "";

function namesInstance({ kind }: PathFrame): boolean {
  return kind !== "attempt" && kind !== "phase" && kind !== "assertion";
}

function render(path: readonly PathFrame[], pin: (hash: string) => string): string {
  let text = "";
  // A call step's own attempt and phase come before the callee's name.
  let callee = "";
  for (const frame of path) {
    if (frame.kind !== "attempt" && frame.kind !== "phase") {
      text += callee;
      callee = "";
    }
    text += renderFrame(frame, pin);
    if (frame.kind === "call") callee = `/call→${frame.calleeFlowId}${pin(frame.calleeIrHash)}`;
  }
  return text + callee;
}

function renderFrame(frame: PathFrame, pin: (hash: string) => string): string {
  switch (frame.kind) {
    case "flow":
      return frame.flowId + pin(frame.irHash);
    case "step":
    case "call":
      return frame.stepId === undefined ? "" : `/${frame.stepId}`;
    case "iteration":
      return frame.key === undefined ? `[${frame.index}]` : `[${frame.index}:${frame.key}]`;
    case "hook":
      return `/hook:${frame.hook}:${frame.trigger}`;
    case "attempt":
      return `#${frame.n}`;
    case "phase":
      return `:${frame.phase}`;
    case "assertion":
      return `!${frame.assertId}`;
  }
}

const NAME = "[A-Za-z_][\\w-]*";
const PINNED = "([A-Za-z_][\\w.-]*)@([0-9a-f]{8})";
const DETAIL = `(?:#([1-9]\\d*)(?::(${PHASES.join("|")}))?)?`;
const ROOT = new RegExp(`^${PINNED}`);
const HOOK = new RegExp(`/hook:(${HANDLER_HOOKS.join("|")}):([1-9]\\d*)(?:/call→${PINNED})?`, "y");
const STEP = new RegExp(`/(${NAME}(?::${NAME})*)${DETAIL}(?:/call→${PINNED})?`, "y");
const ITERATION = /\[(0|[1-9]\d*)(?::([^\]]*))?\]/y;
const ASSERTION = new RegExp(`!(${NAME})`, "y");

type Groups = (string | undefined)[];
const SEGMENTS: [RegExp, (groups: Groups) => PathFrame[]][] = [
  [HOOK, hookFrames],
  [STEP, stepFrames],
  [ITERATION, ([index, key]) => [{ kind: "iteration", index: Number(index), ...(key === undefined ? {} : { key }) }]],
  [ASSERTION, ([assertId = ""]) => [{ kind: "assertion", assertId }]],
];

/**
 * Reads the string form. Its hashes hold only the eight digits that the text has. A phase is seen only after an
 * attempt; any other colon belongs to the step id.
 */
export function parseRunPath(text: string): RunPath {
  const [root, flowId = "", digits] = ROOT.exec(text) ?? [];
  if (root === undefined) throw invalidPath(text, 0);
  const path: RunPath = [{ kind: "flow", flowId, irHash: `sha256:${digits}` }];
  for (let offset = root.length; offset < text.length; ) offset = readSegment(text, offset, path);
  return path;
}

function readSegment(text: string, offset: number, path: RunPath): number {
  for (const [pattern, toFrames] of SEGMENTS) {
    pattern.lastIndex = offset;
    const match = pattern.exec(text);
    if (!match) continue;
    path.push(...toFrames(match.slice(1)));
    return offset + match[0].length;
  }
  throw invalidPath(text, offset);
}

function hookFrames([hook, trigger, calleeFlowId, digits]: Groups): PathFrame[] {
  const frames: PathFrame[] = [{ kind: "hook", hook: hook as HandlerHook, trigger: Number(trigger) }];
  if (calleeFlowId !== undefined) frames.push({ kind: "call", calleeFlowId, calleeIrHash: `sha256:${digits}` });
  return frames;
}

function stepFrames([stepId = "", attempt, phase, calleeFlowId, digits]: Groups): PathFrame[] {
  const frames: PathFrame[] = [
    calleeFlowId === undefined
      ? { kind: "step", stepId }
      : { kind: "call", stepId, calleeFlowId, calleeIrHash: `sha256:${digits}` },
  ];
  if (attempt !== undefined) frames.push({ kind: "attempt", n: Number(attempt) });
  if (phase !== undefined) frames.push({ kind: "phase", phase: phase as Phase });
  return frames;
}

function invalidPath(text: string, offset: number): KeelsonError {
  return new KeelsonError("invalid_run_path", {
    message: `${JSON.stringify(text)} is not a run path: it cannot be read from character ${offset + 1} on.`,
    hint: "A path looks like restock@0a1b2c3d/each[2]/order. `keelson history` prints the paths of a run.",
  });
}
