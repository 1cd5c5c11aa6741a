import { isKeelsonError, KeelsonError } from "../errors.ts";
import { splitJsonRecords } from "../json/split.ts";
import { decodeAgentEnvelope } from "./codec.ts";
import type { AgentEnvelope } from "./events.ts";
import { AppendValidator } from "./validate.ts";

export interface AgentLogEntry {
  /** The envelope's own bytes, less the white space between tokens. */
  text: string;
  envelope: AgentEnvelope;
}

/** Reads one run from a JSON array or JSON Lines. Throws `malformed_log`, naming the line. */
export function readAgentLog(source: string): AgentLogEntry[] {
  const validator = new AppendValidator({ calls: "unchecked" });
  return splitJsonRecords(source).map(({ text, line }) => {
    const envelope = decodeAt(line, text);
    const violation = validator.append(envelope);
    if (violation) throw malformedAt(line, `${violation.message} (${violation.rule}).`);
    return { text, envelope };
  });
}

function decodeAt(line: number, text: string): AgentEnvelope {
  try {
    return decodeAgentEnvelope(text);
  } catch (error) {
    throw isKeelsonError(error) ? malformedAt(line, error.message) : error;
  }
}

function malformedAt(line: number, problem: string): KeelsonError {
  return new KeelsonError("malformed_log", {
    message: `The envelope on line ${line} is not valid: ${problem}`,
    hint: "Export the run again from the store that holds it: a log is one whole run, from its first event.",
    details: { line },
  });
}
