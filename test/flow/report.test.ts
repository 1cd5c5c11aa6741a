import { flow } from "keelson/flow";
import { describe, expect, it } from "vitest";
import { buildReport } from "../../src/flow/report/build.ts";
import { reportHtml } from "../../src/flow/report/html.ts";
import { reportJUnit } from "../../src/flow/report/junit.ts";
import { locateSteps } from "../../src/flow/report/locate.ts";
import { reportText } from "../../src/flow/report/text.ts";
import { chromiumPath } from "../support/chromium.ts";
import { openEngine } from "../support/engine.ts";
import { node, testProvider } from "../support/test-provider.ts";
import { compile, flowOf } from "./compile-support.ts";

const ODD = '<img src=x onerror="document.title=1">]]>&\u001b[2J\u0000';

const STEPS = [
  "{ id: open, tap: { element: { name: Go } } }",
  "{ id: each, foreach: { in: [1, 2], as: n, steps: [{ id: look, expect: [{ element: { role: status }, state: visible }] }] } }",
  "{ id: blind, expect: [{ element: { role: status }, state: enabled }] }",
  "{ id: saved, expect: [{ assert_id: says_saved, element: { role: status }, text: Saved }] }",
  "{ id: after, tap: { element: { name: Go } } }",
];

async function reportOn(steps) {
  const providers = [testProvider({ nodes: [node({ role: "status", text: ODD, enabled: null })] })];
  const compiled = await compile(flowOf(steps), { providers });
  const engine = await openEngine();
  const run = await engine.start(flow(compiled, { providers }), {}, { id: "r" });
  await run.wait();
  const events = [];
  for await (const { text } of run.events()) events.push(JSON.parse(text));
  return { report: buildReport(events, compiled), engine };
}

describe("reports", () => {
  it("give each step its result, and the reason and place of those that did not pass", async () => {
    const text = reportText((await reportOn(STEPS)).report);
    expect(text.match(/^\w+ {2,}\S+/gm).map((line) => line.replace(/ +/, " "))).toEqual([
      "unverified open",
      "done each",
      "pass [0]/look",
      "pass [1]/look",
      "unknown blind",
      "fail saved",
      "blocked after",
    ]);
    expect(text).toMatch(/saved +\(demo\.flow\.yaml:7:5\)\n +says_saved: .*expected "Saved"/);
    expect(text).not.toMatch(/[^\P{Cc}\n]/u);
  });

  it("say why a step's preflight holds the run", async () => {
    const held =
      "{ id: pay, preflight: [{ element: { name: Pay }, state: present }], tap: { element: { name: Pay } } }";
    expect(reportText((await reportOn([held])).report)).toMatch(/open +pay .*\n +no element matches/);
  });

  it("are never green in JUnit for a run that has not finished", async () => {
    const ask = "{ id: ask, human: { mode: judge, prompt: Well? }, timeout_ms: 600000 }";
    expect(reportJUnit((await reportOn([STEPS[1], ask])).report)).toContain('tests="4" failures="0" errors="2"');
  });

  it("locate every instance by id and one by path", async () => {
    const { report } = await reportOn(STEPS);
    expect(locateSteps(report, "look")).toHaveLength(2);
    const [second] = locateSteps(report, "each[1]/look");
    expect(locateSteps(report, `${second.path}#1:observe`)).toEqual([second]);
    expect(() => locateSteps(report, "savd")).toThrow(expect.objectContaining({ hint: 'Did you mean "saved"?' }));
  });

  it.skipIf(!chromiumPath)("open in Chromium with their pictures, and keep a page's text as text", async () => {
    const { report, engine } = await reportOn(STEPS);
    const browser = await (await import("playwright-core")).chromium.launch({ executablePath: chromiumPath });
    try {
      const page = await browser.newPage();
      await page.setContent(await reportHtml(report, (hash) => engine.blob(hash)));
      expect(await page.locator(".attention").innerText()).toContain("<img src=x");
      expect(await page.locator("img:not([src^=data])").count()).toBe(0);
      const picture = page.locator("details[open] img").last();
      await picture.scrollIntoViewIfNeeded();
      expect(await picture.evaluate((img) => img.decode().then(() => img.naturalWidth))).toBe(1);

      const cases = await page.evaluate((xml) => {
        const parsed = new DOMParser().parseFromString(xml, "application/xml");
        return [...parsed.querySelectorAll("testcase, parsererror")].map(
          (item) => item.firstElementChild?.tagName ?? "ok",
        );
      }, reportJUnit(report));
      expect(cases).toEqual(["skipped", "ok", "ok", "error", "failure", "skipped", "failure"]);
    } finally {
      await browser.close();
    }
  });
});
