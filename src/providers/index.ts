import type { Provider } from "../flow/provider.ts";
import { type BrowserSettings, browser } from "./browser/browser.ts";
import { type HttpSettings, http } from "./http/http.ts";
import { type ProcessSettings, subprocess } from "./process/process.ts";
import { type ToolsSettings, tools } from "./tools.ts";

export interface ProviderSettings {
  /** Added to the hosts of `http`. Once any host is listed, the browser too is held to the list. */
  allowHosts?: readonly string[];
  /** Added to the executables of `process`. */
  allowExec?: readonly string[];
  browser?: BrowserSettings;
  http?: HttpSettings;
  process?: ProcessSettings;
  tools?: ToolsSettings;
}

/**
 * The four providers that come with Keelson. Nothing is started until a flow uses one.
 *
 * @example
 * builtinProviders({ allowHosts: ["api.example.com"], allowExec: ["git"] });
 */
export function builtinProviders(settings: ProviderSettings = {}): Provider[] {
  const { allowHosts = [], allowExec = [] } = settings;
  const browserHosts = settings.browser?.allowHosts ?? (allowHosts.length === 0 ? ["*"] : []);
  return [
    browser({ ...settings.browser, allowHosts: [...allowHosts, ...browserHosts] }),
    http({ ...settings.http, allowHosts: [...allowHosts, ...(settings.http?.allowHosts ?? [])] }),
    subprocess({ ...settings.process, allowExec: [...allowExec, ...(settings.process?.allowExec ?? [])] }),
    tools(settings.tools),
  ];
}
