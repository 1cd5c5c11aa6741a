import { isProvider, type Provider } from "../flow/provider.ts";
import { KeelsonError } from "../log/errors.ts";
import { refuseUnknownKeys } from "../log/settings.ts";
import type { BrowserSettings } from "./browser/browser.ts";
import type { HttpSettings } from "./http/http.ts";
import type { ProcessSettings } from "./process/process.ts";
import type { ToolsSettings } from "./tools.ts";

export interface ProviderSettings {
  /** Added to the hosts of `http`. Once any host is listed, the browser too is held to the list. */
  allowHosts?: readonly string[];
  /** Added to the executables of `process`. */
  allowExec?: readonly string[];
  browser?: BrowserSettings;
  http?: HttpSettings;
  process?: ProcessSettings;
  tools?: ToolsSettings;
  /** Providers of your own. */
  own?: readonly Provider[];
}

const KEYS = {
  browser: ["allowHosts", "executablePath", "headless", "viewport", "dialogs", "wait"],
  http: ["allowHosts", "redactBodyPaths"],
  process: ["allowExec", "root", "env"],
  tools: ["tools", "definitions", "mcp"],
} satisfies { [Name in keyof ProviderSettings]: (keyof NonNullable<ProviderSettings[Name]>)[] };

const LISTS = ["allowHosts", "allowExec", "redactBodyPaths", "definitions", "mcp", "own", "tools"];

/** A mistyped key could leave the browser free to go anywhere, or a token in the log. */
export function checkSettings({ browser, http, process, tools, ...shared }: ProviderSettings): void {
  checkSection("providers", shared, ["allowHosts", "allowExec", "own", ...Object.keys(KEYS)]);
  for (const [name, section] of Object.entries({ browser, http, process, tools }))
    if (section !== undefined) checkSection(name, section, KEYS[name as keyof typeof KEYS]);
  if (shared.own?.every(isProvider) === false)
    throw invalid("own holds something that is not a provider.", "Make each with provider({ name, actions }).");
}

function checkSection(name: string, section: object, keys: string[]): void {
  refuseUnknownKeys("invalid_settings", `The settings of ${name}`, section, keys);
  for (const [key, value] of Object.entries(section))
    if (LISTS.includes(key) && value !== undefined && !Array.isArray(value))
      throw invalid(`${key} must be a list.`, `Write ${key}: [ … ], for a single entry too.`);
}

function invalid(fault: string, hint: string): KeelsonError {
  return new KeelsonError("invalid_settings", { message: `In the provider settings, ${fault}`, hint });
}
