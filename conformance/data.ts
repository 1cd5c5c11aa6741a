import { existsSync } from "node:fs";
import { resolve } from "node:path";

const root = resolve(process.env.KEELSON_CONFORMANCE ?? "../shared/conformance");
if (!existsSync(root)) {
  throw new Error(`No conformance data in ${root}. Set KEELSON_CONFORMANCE to the folder that holds it.`);
}

/** The data belongs to other projects, so it is read where it lies. */
export const dataPath = (...parts) => resolve(root, ...parts);
