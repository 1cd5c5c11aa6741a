import type { Provider } from "../flow/provider.ts";
import { browser } from "./browser/browser.ts";
import { http } from "./http/http.ts";
import { subprocess } from "./process/process.ts";
import { checkSettings, type ProviderSettings } from "./settings.ts";
import { tools } from "./tools.ts";

export type { ProviderSettings };

/**
 * The four providers that come with Keelson, then your `own`. Nothing is started until a flow uses one.
 *
 * @example
 * builtinProviders({ allowHosts: ["api.example.com"], allowExec: ["git"] });
 */
export function builtinProviders(settings: ProviderSettings = {}): Provider[] {
  checkSettings(settings);
  const { allowHosts = [], allowExec = [], own = [] } = settings;
  const browserHosts = settings.browser?.allowHosts ?? (allowHosts.length === 0 ? ["*"] : []);
  return [
    browser({ ...settings.browser, allowHosts: [...allowHosts, ...browserHosts] }),
    http({ ...settings.http, allowHosts: [...allowHosts, ...(settings.http?.allowHosts ?? [])] }),
    subprocess({ ...settings.process, allowExec: [...allowExec, ...(settings.process?.allowExec ?? [])] }),
    tools(settings.tools),
    ...own,
  ];
}
