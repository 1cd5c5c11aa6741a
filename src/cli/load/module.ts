import { createRequire } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { isDefinition } from "../../kernel/definition.ts";
import { describeError, isKeelsonError, KeelsonError } from "../../log/errors.ts";
import { readTextFile } from "../../tools/files.ts";
import type { Loaded, Loader, Settings } from "./loader.ts";

const MANIFEST = new URL("../../../package.json", import.meta.url);
const SETTINGS = ["queues", "schedules", "codec", "secrets"] satisfies (keyof Settings)[];

export const loader: Loader<object> = {
  load: loadModule,
  revive: ({ path }) => loadModule(String(path)),
};

/** The exports of a TypeScript or JavaScript file. It can import "keelson" even where that is not installed. */
export async function importModule(path: string): Promise<Record<string, unknown>> {
  await readTextFile(path);
  const { createJiti } = await import("jiti");
  const jiti = createJiti(import.meta.url, { alias: ownEntryPoints(), interopDefault: false, sourceMaps: true });
  try {
    return await jiti.import(resolve(path));
  } catch (cause) {
    if (isKeelsonError(cause)) throw cause;
    const [reason = ""] = describeError(cause).split("\nRequire stack:");
    throw new KeelsonError("invalid_module", {
      message: `${path} could not be loaded: ${reason}`,
      hint: /Cannot find (module|package)/.test(reason)
        ? "Install the package beside that file, or correct the import."
        : "Correct the module. KEELSON_DEBUG=1 shows where the error came from.",
      cause,
    });
  }
}

/** A module may hold no definition, as one of tools or settings does. */
async function loadModule(path: string): Promise<Loaded> {
  const { default: main, ...named } = await importModule(path);
  const definitions = [...new Set([main, ...Object.values(named)].flat().filter(isDefinition))];
  return { definitions, settings: settingsOf(named), preferred: isDefinition(main) ? main : undefined };
}

export function settingsOf(exported: Record<string, unknown>): Settings {
  return Object.fromEntries(SETTINGS.flatMap((name) => (exported[name] === undefined ? [] : [[name, exported[name]]])));
}

function ownEntryPoints(): Record<string, string> {
  const entries = Object.entries<string>(createRequire(import.meta.url)(fileURLToPath(MANIFEST)).exports);
  return Object.fromEntries(
    entries.map(([subpath, file]) => [`keelson${subpath.slice(1)}`, fileURLToPath(new URL(file, MANIFEST))]),
  );
}
