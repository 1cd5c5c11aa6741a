import type { Engine } from "../engine/engine.ts";
import type { ForkResult } from "../engine/fork.ts";
import type { Definition } from "../kernel/definition.ts";
import type { Preview, PreviewStep, Repeat } from "../kernel/preview.ts";
import type { Cli } from "./cli.ts";
import { describeMoves, type Move } from "./next-moves.ts";
import type { Line, Tone } from "./output.ts";
import { count, shorten, table } from "./text.ts";
import { EXIT } from "./verb.ts";

const OUTCOMES: Record<Preview["outcome"], { word: string; tone: Tone }> = {
  compatible: { word: "compatible", tone: "green" },
  needs_consent: { word: "needs consent", tone: "yellow" },
  stranded: { word: "stranded", tone: "red" },
};

const LONGEST_PLACE = 100;
/** A longer stretch of like rows is shown by its two ends. */
const LONGEST_STRETCH = 12;
const STRETCH_END = 3;

/** The flags without which a printed command would do something other than what was previewed. */
export interface CarriedFlags {
  agent?: string[];
  tools?: string[];
  forceReexecute?: string[];
}

/** The one rendering of a preview, for every kind of run. Gives the exit code. */
export function showPreview(cli: Cli, preview: Preview, file: string | undefined, flags: CarriedFlags): number {
  cli.output.result(preview, describePreview(cli, preview, file, flags));
  return isSafe(preview) ? EXIT.ok : EXIT.failed;
}

/** `check --runs`. It fails if any run would be stranded or repeat a write. */
export async function checkRuns(
  cli: Cli,
  engine: Engine,
  definitions: Definition[],
  file: string,
  flags: CarriedFlags,
): Promise<number> {
  const byRun = new Map<string, Preview>();
  for (const definition of definitions) {
    for (const preview of await engine.checkRuns(definition)) {
      if (!byRun.has(preview.runId) || !isSafe(preview)) byRun.set(preview.runId, preview);
    }
  }
  const runs = [...byRun.values()];
  const unsafe = runs.filter((preview) => !isSafe(preview));
  const names = definitions.map(({ name }) => JSON.stringify(name)).join(", ");
  const total = `${count(runs.length, "unfinished run")} of ${names} in ${cli.storeName}`;
  const verdict: Line =
    unsafe.length === 0
      ? { text: `${total}: none would be stranded or repeat a write.`, tone: "green" }
      : { text: `${total}: ${unsafe.length} would be stranded or repeat a write.`, tone: "red" };
  const lines = unsafe.flatMap((preview) => [...describePreview(cli, preview, file, flags), ""]);
  cli.output.result({ ok: unsafe.length === 0, runs }, [...lines, verdict]);
  return unsafe.length === 0 ? EXIT.ok : EXIT.failed;
}

function isSafe({ outcome }: Preview): boolean {
  return outcome === "compatible";
}

function describePreview(cli: Cli, preview: Preview, file: string | undefined, flags: CarriedFlags): Line[] {
  const { runId, outcome, summary, steps, resumeAt, repeats, fork } = preview;
  const { word, tone } = OUTCOMES[outcome];
  const moves = movesAfter(cli, preview, file, flags);
  return [
    { text: `Run ${runId}: ${word}`, tone },
    summary,
    ...section(describeSteps(steps)),
    ...section(resumeAt === undefined ? [] : [`Goes on at: ${resumeAt}`]),
    ...section(describeRepeats(repeats, fork ? "The fork" : "Resuming")),
    ...section(describeMoves(moves)),
  ];
}

function section(lines: Line[]): Line[] {
  return lines.length === 0 ? [] : ["", ...lines];
}

function describeSteps(steps: PreviewStep[]): Line[] {
  const stretches: string[][][] = [];
  for (const [at, { fate, place, reason = "" }] of steps.entries()) {
    const before = steps[at - 1];
    if (before?.fate !== fate || (before.reason ?? "") !== reason) stretches.push([]);
    stretches.at(-1)?.push([fate, shorten(place, LONGEST_PLACE), reason]);
  }
  return indent(table(stretches.flatMap(abridge)));
}

export function describeRepeats(repeats: Repeat[], subject: string): Line[] {
  if (repeats.length === 0) return [];
  const rows = repeats.map(({ place, write, reason, allowed }) => {
    return [allowed ? "allowed" : "not allowed", shorten(write, LONGEST_PLACE), `at ${place}: ${reason}`];
  });
  const heading = `${subject} would send ${count(repeats.length, "write")} again:`;
  return [{ text: heading, tone: "yellow" }, ...indent(table(abridge(rows)))];
}

function abridge(rows: string[][]): string[][] {
  if (rows.length <= LONGEST_STRETCH) return rows;
  const gap = ["", `… ${rows.length - 2 * STRETCH_END} more (--json shows all)`];
  return [...rows.slice(0, STRETCH_END), gap, ...rows.slice(-STRETCH_END)];
}

function indent(lines: string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

function movesAfter(cli: Cli, preview: Preview, file: string | undefined, flags: CarriedFlags): Move[] {
  const { runId, outcome, steps, repeats, fork, resumeAt } = preview;
  const args = file === undefined ? [runId] : [runId, file];
  if (fork) {
    return [
      forkMove(cli, args, flags, { ...fork, repeats }),
      { command: cli.commandOn("abandon", [runId]), when: "then, so that only the fork goes on" },
    ];
  }
  const changesNothing = resumeAt === undefined && steps.every(({ fate }) => fate === "kept");
  if (outcome === "stranded" || changesNothing) return [];
  const named = each("--allow-mutating-reexec", consentsOf(repeats));
  return [
    {
      command: cli.commandOn("resume", args, ...carried(flags), ...named),
      when: named.length > 0 ? TO_REPEAT : "to do this",
    },
  ];
}

const TO_REPEAT = "only if each of these may happen a second time";

export function forkMove(cli: Cli, args: string[], flags: CarriedFlags, { position, node, repeats }: ForkResult): Move {
  const from = [...carried(flags), ...(node === undefined ? ["--position", String(position)] : ["--from-node", node])];
  const consents = consentsOf(repeats);
  if (consents.length === 0) return { command: cli.commandOn("fork", args, ...from), when: "to go on in a new run" };
  const named = consents.length > LONGEST_STRETCH ? "all" : consents.join(",");
  return { command: cli.commandOn("fork", args, ...from, "--acknowledge-writes", named), when: TO_REPEAT };
}

function carried({ agent, tools, forceReexecute }: CarriedFlags): string[] {
  return [...each("--agent", agent), ...each("--tools", tools), ...each("--force-reexecute", forceReexecute)];
}

function each(flag: string, values: string[] = []): string[] {
  return values.flatMap((value) => [flag, value]);
}

function consentsOf(repeats: Repeat[]): string[] {
  return [...new Set(repeats.map(({ consent }) => consent))];
}
