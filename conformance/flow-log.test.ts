import { readFileSync } from "node:fs";
import {
  decodeFlowEvent,
  decodeFlowPayload,
  encodeFlowEvent,
  flowPayloadSchema,
  formatRunPath,
  parseRunPath,
} from "keelson/log";
import { describe, expect, test } from "vitest";
import { schemaViolations } from "../src/kernel/json-schema.ts";
import { dataPath } from "./data.ts";

const read = (name) => JSON.parse(readFileSync(dataPath("pointlock/run-log", name), "utf8"));
const { payloads, envelopes } = read("examples.json");
const { valid, invalid } = read("run-paths.json");

describe("flow events", () => {
  test.each(payloads)("$type survives reading and writing, and fits the schema", (payload) => {
    const text = JSON.stringify(payload);
    expect(encodeFlowEvent(decodeFlowPayload(text))).toBe(text);
    expect(schemaViolations(flowPayloadSchema(), payload)).toEqual([]);
  });

  test.each(envelopes)("envelope $seq survives reading and writing", (envelope) => {
    const text = JSON.stringify(envelope);
    expect(encodeFlowEvent(decodeFlowEvent(text))).toBe(text);
  });
});

describe("run paths", () => {
  test.each(valid)("$text", ({ frames, text }) => {
    expect(formatRunPath(frames)).toBe(text);
    const withShortHashes = JSON.parse(JSON.stringify(frames).replace(/(sha256:.{8}).{56}/g, "$1"));
    expect(parseRunPath(text)).toEqual(withShortHashes);
  });

  test.each(invalid)("%j is refused", (text) => {
    expect(() => parseRunPath(text)).toThrow(expect.objectContaining({ code: "invalid_run_path" }));
  });
});
