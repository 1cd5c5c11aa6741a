import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Browser, BrowserContext } from "playwright-core";
import { assert, KeelsonError } from "../../log/errors.ts";
import type { HostRule } from "../hosts.ts";
import { findExecutable } from "../process/policy.ts";

const NAMES = [
  "chromium",
  "chromium-browser",
  "google-chrome-stable",
  "google-chrome",
  "/Applications/Chromium.app/Contents/MacOS/Chromium",
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

/** The setting, else KEELSON_CHROMIUM, else the usual names. */
export async function findChromium(setting?: string): Promise<string> {
  const named = setting ?? (process.env.KEELSON_CHROMIUM || undefined);
  for (const name of named === undefined ? NAMES : [named]) {
    const path = await findExecutable(name, process.cwd());
    if (path !== undefined) return path;
  }
  throw new KeelsonError("chromium_not_found", {
    message:
      named === undefined ? "The browser provider found no Chromium on PATH." : `There is no Chromium at ${named}.`,
    hint: "Install it (apt install chromium), or name it in KEELSON_CHROMIUM or browser.executablePath in the provider settings.",
  });
}

export function requirePlaywright(): void {
  try {
    createRequire(import.meta.url).resolve("playwright-core");
  } catch {
    throw new KeelsonError("missing_dependency", {
      message: "The browser provider needs playwright-core, which is not installed.",
      hint: "Run: npm install playwright-core@1.66.1",
    });
  }
}

export interface LaunchOptions {
  executablePath: string;
  headless: boolean;
  hosts: readonly HostRule[];
  viewport: { width: number; height: number };
}

export interface Launched {
  /** Its cookies and storage are kept in memory only. */
  context: BrowserContext;
  close(): Promise<void>;
}

// When a connection that was already open drops, Chromium sends the request again by itself, even a POST. With no
// keep-alive and no connecting ahead, each HTTP/1.1 request opens its own connection and is sent once.
const NO_KEEP_ALIVE = { connection: "close" };
const NO_PRECONNECT = { net: { network_prediction_options: 2 } };

export async function launch({ executablePath, headless, hosts, viewport }: LaunchOptions): Promise<Launched> {
  const { chromium } = await import("playwright-core");
  const profile = await mkdtemp(join(tmpdir(), "keelson-chromium-"));
  let browser: Browser | null = null;
  const close = async (): Promise<void> => {
    await browser?.close();
    await rm(profile, { recursive: true, force: true, maxRetries: 5 });
  };
  try {
    await mkdir(join(profile, "Default"));
    await writeFile(join(profile, "Default", "Preferences"), JSON.stringify(NO_PRECONNECT));
    const persistent = await chromium.launchPersistentContext(profile, {
      executablePath,
      headless,
      // Chromium refuses to start its sandbox as root.
      chromiumSandbox: process.getuid?.() !== 0,
      args: [
        "--disable-background-networking",
        "--disable-domain-reliability",
        "--disable-auto-reload",
        "--no-pings",
        ...confine(hosts),
      ],
      // Signals belong to the application. Chromium exits when its pipe to this process closes.
      handleSIGINT: false,
      handleSIGTERM: false,
      handleSIGHUP: false,
    });
    browser = persistent.browser();
    assert(browser, "a launched context has a browser");
    return {
      context: await browser.newContext({ viewport, acceptDownloads: false, extraHTTPHeaders: NO_KEEP_ALIVE }),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

/** The resolver sees every request: redirects, sockets, workers and Chromium's own. A proxy would go around it. */
function confine(hosts: readonly HostRule[]): string[] {
  if (hosts.some(({ name }) => name === "*")) return [];
  const excluded = hosts.map(({ name }) => `, EXCLUDE ${name.replace(/[[\]]/g, "")}`).join("");
  return [`--host-resolver-rules=MAP * ~NOTFOUND${excluded}`, "--no-proxy-server"];
}
