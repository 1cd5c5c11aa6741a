import type { Provider, Verb, VerbBinding } from "../../flow/provider.ts";
import { type Duration, toMs } from "../../kernel/duration.ts";
import { provider } from "../define/provider.ts";
import { parseHosts } from "../hosts.ts";
import { checkSettings } from "../settings.ts";
import { ACTIONS } from "./actions.ts";
import { findChromium, requirePlaywright } from "./launch.ts";
import { observe } from "./observe.ts";
import { Tab } from "./tab.ts";

export interface BrowserSettings {
  /** The only hosts that Chromium may reach. Default: all. */
  allowHosts?: readonly string[];
  /** Default: KEELSON_CHROMIUM, else Chromium or Chrome on PATH. */
  executablePath?: string;
  /** Default: true. */
  headless?: boolean;
  /** Default: 1280 by 720. */
  viewport?: { width: number; height: number };
  /** What to answer to `confirm()` and its kin. Default: "dismiss". */
  dialogs?: "accept" | "dismiss";
  /** How long an action waits for its element when the step has no `timeout_ms`. Default: 10 s. */
  wait?: Duration;
}

const VERB_ACTIONS: Record<Verb, string> = {
  tap: "element.click",
  set_value: "element.fill",
  clear: "element.clear",
  wait_for: "element.waitFor",
  find: "dom.query",
  observe: "page.observe",
  screenshot: "page.screenshot",
};

const VERBS: VerbBinding[] = [
  ...Object.entries(VERB_ACTIONS).flatMap(([verb, actionName]) =>
    (["dom", "uiTree"] as const).map((channel) => ({ verb: verb as Verb, channel, actionName })),
  ),
  { verb: "tap", channel: "coordinate", actionName: "pointer.click" },
];

/**
 * The `browser` provider: one page of a real Chromium. Needs the package playwright-core.
 *
 * @example
 * browser({ allowHosts: ["shop.example.com"], headless: false });
 */
export function browser(settings: BrowserSettings = {}): Provider {
  checkSettings({ browser: settings });
  const {
    allowHosts = ["*"],
    headless = true,
    viewport = { width: 1280, height: 720 },
    dialogs = "dismiss",
  } = settings;
  const options = { hosts: parseHosts(allowHosts), headless, viewport, dialogs, waitMs: toMs(settings.wait ?? "10s") };
  return provider({
    name: "browser",
    platform: "web",
    features: ["device.semanticActions.v1", "observation.uiSnapshot.v1"],
    verbs: VERBS,
    actions: ACTIONS,
    async open(request) {
      requirePlaywright();
      return new Tab({ ...options, executablePath: await findChromium(settings.executablePath) }, request);
    },
    observe,
    health: (tab) => tab.health(),
    close: (tab, outcome) => tab.close(outcome),
  });
}
