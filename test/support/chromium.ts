import { findChromium } from "../../src/providers/browser/launch.ts";

/** The path of Chromium, or undefined when the tests that need it are to be skipped. */
export const chromiumPath = await findChromium().catch((error) => {
  if (process.env.KEELSON_NO_SKIP === "1") throw error;
  process.stderr.write(`\nSKIPPING the tests that need a browser. ${error.message} ${error.hint}\n`);
  return undefined;
});
