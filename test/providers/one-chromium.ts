import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, vi } from "vitest";

/**
 * Starting Chromium costs more than most tests do. The sessions of a suite that calls this get a context each in the
 * browser that the first of them launched, so they must all ask for the same hosts.
 */
export function shareChromium() {
  const launch = chromium.launchPersistentContext.bind(chromium);
  let profile;
  let launched;
  function launchOnce(asked, options) {
    profile = mkdtempSync(join(tmpdir(), "keelson-shared-chromium-"));
    cpSync(asked, profile, { recursive: true });
    return launch(profile, { ...options, args: [...options.args, "--disable-gpu"] }).then((persistent) =>
      persistent.browser(),
    );
  }
  beforeAll(() => {
    vi.spyOn(chromium, "launchPersistentContext").mockImplementation(async (asked, options) => {
      launched ??= launchOnce(asked, options);
      const shared = await launched;
      let context;
      const newContext = async (settings) => (context = await shared.newContext(settings));
      return { browser: () => ({ newContext, close: async () => context?.close() }) };
    });
  });
  afterAll(async () => {
    vi.mocked(chromium.launchPersistentContext).mockRestore();
    await (await launched)?.close();
    if (profile) rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
  });
}
