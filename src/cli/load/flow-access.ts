import { existsSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import type { LanguageModelV4 } from "@ai-sdk/provider";
import { Option } from "commander";
import { checkModel } from "../../agent/model.ts";
import type { Provider } from "../../flow/provider.ts";
import { KeelsonError } from "../../log/errors.ts";
import { isJsonObject, type Json } from "../../log/json/value.ts";
import { refuseUnknownKeys } from "../../log/settings.ts";
import type { ProviderSettings } from "../../providers/index.ts";
import { repeatable } from "../verb.ts";
import type { Settings } from "./loader.ts";
import { importModule, settingsOf } from "./module.ts";

export interface AccessFlags {
  provider?: string[];
  allowHost?: string[];
  allowExec?: string[];
  config?: string;
  device?: string;
}

export const ACCESS_OPTIONS = [
  repeatable("--provider <module>", "flows: a module that exports a provider of your own"),
  repeatable("--allow-host <host>", "flows: a host that may be reached, such as api.example.com or 127.0.0.1:8080"),
  repeatable("--allow-exec <program>", "flows: a program that may be started"),
  new Option("--config <module>", "flows: provider settings (default: ./keelson.config.ts or .js)"),
  new Option("--device <id>", "flows: the device that providers are to open"),
];

/** What a flow may reach. It is recorded with a run, so its paths are absolute. */
export type Access = {
  directory: string;
  config?: string;
  modules: string[];
  allowHosts: string[];
  allowExec: string[];
  deviceId?: string;
};

export interface FlowSetup {
  providers: Provider[];
  vision?: LanguageModelV4;
  deviceId?: string;
  settings?: Settings;
}

type Config = { providers?: ProviderSettings; vision?: LanguageModelV4 };

const CONFIG_FILES = ["ts", "mts", "js", "mjs"].map((extension) => `keelson.config.${extension}`);

/** The flags add to what a run was started with. */
export function accessOf(flags: AccessFlags, recorded?: Json): Access {
  const earlier = (isJsonObject(recorded) ? recorded : {}) as Partial<Access>;
  const joined = (before: string[] = [], now: string[] = []): string[] => [...new Set([...before, ...now])];
  const config = flags.config ?? earlier.config ?? CONFIG_FILES.find((name) => existsSync(name));
  const modules = flags.provider?.map((path) => resolve(path));
  const programs = flags.allowExec?.map((program) => programIn(".", program));
  return {
    directory: earlier.directory ?? resolve(),
    config: config && resolve(config),
    modules: modules ?? earlier.modules ?? [],
    allowHosts: joined(earlier.allowHosts, flags.allowHost),
    allowExec: joined(earlier.allowExec, programs),
    deviceId: earlier.deviceId ?? flags.device,
  };
}

/** Imports the settings and the user's providers. No provider is opened. */
export async function setUp(access: Access): Promise<FlowSetup> {
  const { builtinProviders } = await import("../../providers/index.ts");
  const { providers: configured, vision, settings } = access.config ? await readConfig(access.config) : ({} as never);
  const builtin = builtinProviders({
    ...configured,
    allowHosts: [...access.allowHosts, ...(configured?.allowHosts ?? [])],
    allowExec: [...access.allowExec, ...(configured?.allowExec ?? [])],
    process: { root: access.directory, ...configured?.process },
  });
  const own = await Promise.all(access.modules.map(importProviders));
  const byName = new Map(
    [...builtin, ...own.flatMap(({ providers }) => providers)].map((one) => [one.manifest.name, one]),
  );
  return { providers: [...byName.values()], vision, deviceId: access.deviceId, settings };
}

export async function importProviders(path: string): Promise<{ providers: Provider[]; samples: unknown }> {
  const { isProvider } = await import("../../flow/provider.ts");
  const exported = await importModule(path);
  const providers = [...new Set(Object.values(exported).flat().filter(isProvider))];
  if (providers.length > 0) return { providers, samples: exported.samples };
  throw new KeelsonError("invalid_provider", {
    message: `${path} exports no provider.`,
    hint: 'Write: export default provider({ name, actions }), with provider from "keelson/flow".',
  });
}

async function readConfig(path: string): Promise<Config & { settings: Settings }> {
  const { checkSettings } = await import("../../providers/settings.ts");
  const exported = await importModule(path);
  const config: Config = exported.default ?? {};
  refuseUnknownKeys("invalid_settings", `The default export of ${path}`, config, ["providers", "vision"]);
  const { providers = {}, vision } = config;
  checkSettings(providers);
  if (vision !== undefined) checkModel(vision, {});
  return { providers: anchored(providers, dirname(path)), vision, settings: settingsOf(exported) };
}

/** A path in a settings file means the same from whichever directory the command is given. */
function anchored(settings: ProviderSettings, directory: string): ProviderSettings {
  const { process: child, tools, browser } = settings;
  const programs = (list: readonly string[] = []): string[] => list.map((program) => programIn(directory, program));
  const mcp = tools?.mcp?.map((server) =>
    server.url !== undefined ? server : { ...server, cwd: resolve(directory, server.cwd ?? ".") },
  );
  return {
    ...settings,
    allowExec: programs(settings.allowExec),
    browser: { ...browser, executablePath: browser?.executablePath && programIn(directory, browser.executablePath) },
    process: { ...child, allowExec: programs(child?.allowExec), root: resolve(directory, child?.root ?? ".") },
    tools: { ...tools, mcp },
  };
}

/** A bare name stays one, to be found on PATH. */
function programIn(directory: string, program: string): string {
  return basename(program) === program ? program : resolve(directory, program);
}
