import { execFileSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import { serve } from "keelson/server";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { chromiumPath } from "../support/chromium.ts";
import { openEngine } from "../support/engine.ts";

let browser;

export async function launch() {
  buildIfStale();
  browser = await chromium.launch({ executablePath: chromiumPath });
  return () => browser.close();
}

function buildIfStale() {
  const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const sources = ["ui", "src"].flatMap((top) => readdirSync(top, { recursive: true }).map((name) => join(top, name)));
  if (changedAt("dist/ui/index.html") > Math.max(...sources.map(changedAt))) return;
  // Other test files are serving the old build, so it stays until the new one has replaced it.
  const command = ["node_modules/vite/bin/vite.js", "build", "ui", "--logLevel", "warn", "--no-emptyOutDir"];
  execFileSync(process.execPath, command, { env: { ...process.env, NODE_ENV: "production" } });
}

/** A new tab. The test fails if it logs any error or warning that `expected` does not match. */
export async function visit(url, { expected = /$^/, ...options } = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  page.setDefaultTimeout(20_000);
  const problems = [];
  page.on("console", (message) => /error|warning/.test(message.type()) && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(String(error)));
  page.on("dialog", (dialog) => problems.push(`A script ran: ${dialog.message()}`) && dialog.dismiss());
  onTestFinished(async () => {
    const unexpected = problems.filter((text) => !expected.test(text));
    await page.close();
    expect(unexpected).toEqual([]);
  });
  await page.goto(url);
  return page;
}

/** An engine and its server, closed with the test. */
export async function served(definitions, options = {}) {
  const engine = await openEngine({ definitions });
  const server = await serve(engine, { port: 0, ...options });
  onTestFinished(() => server.close());
  return { engine, ...server };
}

/** No serious or critical finding in the light theme, and enough contrast in the dark one. */
export async function expectAccessible(page) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const findings = [];
  for (const [colorScheme, only] of [["dark", { runOnly: ["color-contrast"] }], ["light"]]) {
    await page.emulateMedia({ colorScheme });
    const options = { preload: false, resultTypes: ["violations"], ...only };
    const violations = await page.evaluate(async (given) => (await window.axe.run(given)).violations, options);
    for (const { id, impact, nodes } of violations) {
      if (/serious|critical/.test(impact))
        findings.push(`${colorScheme} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    }
  }
  expect(findings).toEqual([]);
}

export function textOf(locator) {
  return expect.poll(async () => (await locator.allInnerTexts()).join("\n").replace(/\s+/g, " "), { timeout: 20_000 });
}

export function press(within, name) {
  return within.getByRole("button", { name, exact: typeof name === "string" }).click();
}

export function openView(page, name) {
  return page.getByRole("navigation", { name: "Views of the run" }).getByRole("link", { name }).click();
}
