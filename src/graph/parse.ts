import { describeError, type KeelsonError } from "../log/errors.ts";
import { parseExact } from "../log/json/exact.ts";
import { readTextFile } from "../tools/files.ts";
import { parseYaml } from "../tools/yaml.ts";
import { type GraphSource, toGraphSource } from "./source.ts";
import { invalidGraph } from "./validate.ts";

const MAX_BYTES = 8 * 1024 * 1024;
const YAML_LIMITS = { bytes: MAX_BYTES, nodes: 1_000_000 };

export async function readGraphFile(path: string): Promise<GraphSource> {
  return parseGraph(await readTextFile(path), path);
}

/** Reads YAML if the file is named so, else JSON. Throws `invalid_graph`. */
export function parseGraph(text: string, file: string): GraphSource {
  if (/\.ya?ml$/i.test(file)) return toGraphSource(parseYaml(text, file, YAML_LIMITS).value, file);
  const malformed = (message: string): KeelsonError => invalidGraph(file, [{ code: "malformed_document", message }]);
  if (Buffer.byteLength(text) > MAX_BYTES) throw malformed("It is larger than 8 MiB.");
  let plain: unknown;
  let exact: unknown;
  try {
    [exact, plain] = [parseExact(text), JSON.parse(text)];
  } catch (error) {
    throw malformed(
      `It is not JSON: ${describeError(error).replace(/at position (\d+)$/, (_, at) => atLine(text, Number(at)))}`,
    );
  }
  return toGraphSource(plain, file, exact);
}

function atLine(text: string, offset: number): string {
  return `on line ${text.slice(0, offset).split("\n").length}.`;
}
