import type { AssertionOutcomeRecord, EvidenceRef } from "../../log/flow/events.ts";
import { isJsonObject, type Json } from "../../log/json/value.ts";
import { type Markup, markup } from "./markup.ts";
import type { FlowReport, StepReport } from "./model.ts";
import { STYLE } from "./style.ts";
import {
  causesOf,
  clippedJson,
  describeAnswer,
  describeCaveats,
  describeCheck,
  describeDuration,
  describeHandler,
  describeRun,
  describeTime,
  describeTrouble,
  describeTry,
  describeVerdict,
  needsAttention,
  placeOf,
  tallies,
  withoutCallees,
} from "./wording.ts";

/** The bytes of a piece of evidence by its hex digest, if they are still there. */
export type EvidenceReader = (sha256: string) => Promise<Uint8Array | undefined>;

const MAX_IMAGE_BYTES = 48 * 1024 * 1024;
const MAX_LISTED = 20;
const MAX_PICTURED = 3;

type Pictures = Map<StepReport, Markup[]>;

/** One page that needs no other file and runs no script. */
export async function reportHtml(report: FlowReport, readEvidence: EvidenceReader): Promise<string> {
  const pictures = await embedScreenshots(report.steps, readEvidence);
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>${report.flowId}: ${report.result}</title>
<style>${STYLE}</style>
</head>
<body><main>
${header(report)}
${attention(report.steps, pictures)}
<h2>Steps</h2>
<div class="card steps">
${report.steps.map((step, index) => stepSection(step, index, pictures.get(step) ?? []))}</div>
</main></body>
</html>`.markup;
}

function header(report: FlowReport): Markup {
  const { result, segments, outputs = {}, remoteArchivalError } = report;
  const counts = tallies(report);
  const timing = `${describeTime(report.startedAtMs)}, took ${describeDuration(report.durationMs)}`;
  return markup`<header class="card ${result}">
<h1>${report.flowId} ${badge(result)}</h1>
<p>${describeRun(report)}${report.verdict?.degraded && " (degraded)"}</p>
<ul class="tallies">${counts.map(([name, count]) => markup`<li class="${name}"><b>${count}</b> ${name}</li>`)}</ul>
<div class="bar">${counts.map(([name, count]) => markup`<span class="${name}" style="flex:${count}"></span>`)}</div>
${facts({
  Run: markup`<code>${report.runId}</code>`,
  Started: segments > 1 ? `${timing} in ${segments} segments` : timing,
  Flow: markup`<code>${report.irHash}</code>`,
  Params: block(report.params),
  Outputs: block(outputs),
  Archival: remoteArchivalError && `remote archival failed: ${remoteArchivalError}`,
})}</header>`;
}

function attention(steps: StepReport[], pictures: Pictures): Markup | undefined {
  const causes = causesOf(steps);
  if (causes.length === 0) return undefined;
  const items = causes.slice(0, MAX_LISTED).map((step, rank) => {
    const link = markup`<a class="name" href="#step-${steps.indexOf(step)}">${placeOf(step)}</a> <span class="soft">${step.source}</span>`;
    const reasons = describeTrouble(step).map((reason) => markup`<p>${reason}</p>`);
    return markup`<li>${badge(step.result)}<div>${link}${reasons}</div>${rank < MAX_PICTURED && pictures.get(step)?.at(-1)}</li>`;
  });
  const more = causes.length > MAX_LISTED && markup`<li class="soft">and ${causes.length - MAX_LISTED} more below</li>`;
  return markup`<h2>Needs attention</h2><ul class="card attention">${items}${more}</ul>`;
}

function stepSection(step: StepReport, index: number, pictures: Markup[]): Markup {
  const callee = /call→([\w.-]+)$/.exec(step.label)?.[1];
  const notes = [step.tries.at(-1)?.actionName ?? (callee ? `calls ${callee}` : []), describeCaveats(step)].flat();
  const took = !["blocked", "skipped"].includes(step.result) && describeDuration(step.durationMs);
  return markup`<details id="step-${index}"${needsAttention(step) && markup` open`}>
<summary>${badge(step.result)}<span class="name" style="--depth:${step.depth}">${withoutCallees(step.label)}</span><span class="soft">${notes.join(" · ")}</span><span class="soft">${took}</span></summary>
<div class="detail">${stepFacts(step)}${pictures.length > 0 && markup`<div>${pictures}</div>`}</div>
</details>\n`;
}

function stepFacts(step: StepReport): Markup {
  return facts({
    Verdict:
      step.result === "unverified"
        ? "None: the step acted, and no assertion checked the result."
        : describeVerdict(step),
    Preflight: list(step.preflight.map(check)),
    Assertions: list(step.assertions.map(check)),
    Questions: list(
      step.questions.map(
        (asked) => markup`${asked.prompt}${block(asked.presents)}<p class="soft">${describeAnswer(asked)}</p>`,
      ),
    ),
    Tries: list(step.tries.map(describeTry)),
    Handlers: list(step.handlers.map(describeHandler)),
    Inputs: step.questions[0]?.purpose === "step" && step.tries.length === 0 ? undefined : block(step.inputs),
    Output: step.output !== undefined && (block(step.output) ?? markup`<code>${JSON.stringify(step.output)}</code>`),
    Evidence: list(
      step.evidence.map(
        ({ asset, sha256 }) => markup`${asset.mediaType} <code title="${sha256}">${sha256.slice(0, 12)}</code>`,
      ),
    ),
    Missing: list(step.gaps.map(({ asset, reason }) => `${asset.mediaType}: ${reason}`)),
    Archival: step.remoteArchivalError && `remote archival failed: ${step.remoteArchivalError}`,
    Source: step.source && markup`<code>${step.source}</code>`,
    Path: markup`<code>${step.path}</code>`,
  });
}

function facts(rows: Record<string, Markup | string | false | undefined>): Markup {
  return markup`<dl>${Object.entries(rows).map(([name, value]) => !!value && markup`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;
}

function list(items: (Markup | string)[]): Markup | undefined {
  return items.length === 0 ? undefined : markup`<ul>${items.map((item) => markup`<li>${item}</li>`)}</ul>`;
}

function block(value: Json): Markup | undefined {
  if (value === null || ((isJsonObject(value) || Array.isArray(value)) && Object.keys(value).length === 0))
    return undefined;
  const compact = clippedJson(value);
  return markup`<pre tabindex="0">${compact.length <= 80 ? compact : clippedJson(value, 2)}</pre>`;
}

function badge(result: string): Markup {
  return markup`<span class="badge ${result}">${result}</span>`;
}

function check(outcome: AssertionOutcomeRecord): Markup {
  return markup`<div class="check">${badge(outcome.result)}<span>${describeCheck(outcome)}</span></div>`;
}

/** Steps that need attention get their pictures first. Elsewhere a picture that is already on the page is linked to. */
async function embedScreenshots(steps: StepReport[], read: EvidenceReader): Promise<Pictures> {
  const pictures: Pictures = new Map();
  const shownAt = new Map<string, Markup>();
  let room = MAX_IMAGE_BYTES;
  const picture = async ({ asset, sha256 }: EvidenceRef, step: StepReport, index: number): Promise<Markup> => {
    const link = needsAttention(step) ? undefined : shownAt.get(sha256);
    if (link) return markup`<p class="soft">The screenshot is the same as that of ${link}.</p>`;
    if (room <= 0) return markup`<p class="soft">The screenshot is left out to keep this page small.</p>`;
    const bytes = await read(sha256);
    if (bytes === undefined) return markup`<p class="soft">The screenshot is not in the store.</p>`;
    room -= bytes.length;
    shownAt.set(sha256, markup`<a href="#step-${index}">${step.stepId}</a>`);
    const source = `data:${asset.mediaType};base64,${Buffer.from(bytes).toString("base64")}`;
    return markup`<figure><img loading="lazy" tabindex="0" alt="The screen at ${step.stepId}" src="${source}"><figcaption>Screenshot ${sha256.slice(0, 12)}</figcaption></figure>`;
  };
  const byUrgency = [...steps.entries()].sort(
    ([, left], [, right]) => Number(needsAttention(right)) - Number(needsAttention(left)),
  );
  for (const [index, step] of byUrgency) {
    const shown: Markup[] = [];
    for (const ref of step.evidence)
      if (/^image\/(png|jpeg|webp)$/.test(ref.asset.mediaType)) shown.push(await picture(ref, step, index));
    pictures.set(step, shown);
  }
  return pictures;
}
