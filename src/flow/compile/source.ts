import { stat } from "node:fs/promises";
import { isKeelsonError } from "../../log/errors.ts";
import { readTextFile } from "../../tools/files.ts";
import { parseYaml, YAML_LIMITS, type YamlFault, type YamlFile } from "../../tools/yaml.ts";
import { Diagnostics, TOP } from "./diagnostics.ts";
import { readShape } from "./shape.ts";
import { FLOW_SHAPE, type FlowSource } from "./vocabulary.ts";

export interface FlowFile {
  source: FlowSource;
  spanOf: YamlFile["spanOf"];
  diagnostics: Diagnostics;
}

/** Reads a flow file as far as its top-level keys. Throws `invalid_flow`. */
export async function readFlowFile(file: string, given?: string): Promise<FlowFile> {
  const bytes =
    given === undefined
      ? await stat(file).then(
          ({ size }) => size,
          () => 0,
        )
      : 0;
  if (bytes > YAML_LIMITS.bytes) {
    const span = { startLine: 1, startCol: 1, endLine: 1, endCol: 1 };
    refuse(
      { kind: "limit", reason: "The file is larger than 1 MiB.", file, span },
      "",
      "Move steps into flows that it calls.",
    );
  }
  const text = given ?? (await readTextFile(file));
  const { value, spanOf } = parse(text, file);
  const diagnostics = new Diagnostics(file, text, spanOf);
  if (value === null) {
    diagnostics.add("shape", TOP, "The file is empty.", { hint: "A flow needs the keys flow, provider and steps." });
    diagnostics.stopOnErrors();
  }
  const source = readShape(FLOW_SHAPE, value, TOP, diagnostics);
  diagnostics.stopOnErrors();
  return { source: source as FlowSource, spanOf, diagnostics };
}

function parse(text: string, file: string): YamlFile {
  try {
    return parseYaml(text, file);
  } catch (error) {
    if (isKeelsonError(error, "invalid_yaml")) refuse(error.details as YamlFault, text, error.hint);
    throw error;
  }
}

function refuse({ kind, reason, file, span }: YamlFault, text: string, hint: string | undefined): void {
  const diagnostics = new Diagnostics(file, text, () => span);
  diagnostics.add(kind, TOP, reason, { hint });
  diagnostics.stopOnErrors();
}
