import { createRequire } from "node:module";

/** Found by the package's name, since the build moves modules to other depths. */
export function packageVersion(): string {
  return createRequire(import.meta.url)("keelson/package.json").version;
}
