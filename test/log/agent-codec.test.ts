import fc from "fast-check";
import { decodeAgentEnvelope, encodeAgentEnvelope, readAgentLog } from "keelson/log";
import { describe, expect, test } from "vitest";
import { decodeAgentEvent, decodeOwnAgentEnvelope, encodeAgentEvent } from "../../src/log/agent/codec.ts";
import { formatTime, secondsBetween, timeToMs } from "../../src/log/agent/time.ts";
import { called, completed, logOf, returned, started } from "./agent-events.ts";

const json = fc.json().map((text) => JSON.parse(text));
const text = fc.string({ unit: "binary" });
const f64 = fc.double({ noNaN: true, noDefaultInfinity: true });
const time = fc.integer({ min: 0, max: 4e12 }).map(formatTime);
const usage = fc.record({ input_tokens: fc.nat(), output_tokens: fc.nat() });
const event = (kind, required, optional = {}) =>
  fc.tuple(fc.constant(kind), fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required) }));
const anyEvent = fc.oneof(
  event("RunStarted", { agent_def_hash: text, input: json }, { labels: fc.dictionary(text, text) }),
  event("ModelCallCompleted", { seq: fc.nat(), response: json, usage }, { cost_usd: f64 }),
  event("RandomObserved", { value: fc.bigInt(0n, 2n ** 64n - 1n) }),
  event("BudgetExceeded", { budget: fc.record({ kind: fc.constant("steps"), limit: f64 }), observed: f64 }),
  event("AttemptFailed", { seq: fc.nat(), attempt: fc.nat(), error: json }, { retry_at: time, usage }),
  event("MapIterationJoined", { node: text, index: fc.nat() }, { result: json }),
  event("RunAbandoned", {}, { reason: text, unresolved_writes: fc.array(fc.record({ seq: fc.nat(), tool: text })) }),
);

describe("an envelope", () => {
  test("reads back as it was written, through either decoder", () => {
    const property = fc.property(anyEvent, (pair) => {
      const [envelope] = logOf(pair);
      const written = encodeAgentEnvelope(envelope);
      expect(decodeAgentEnvelope(written)).toEqual(envelope);
      expect(decodeOwnAgentEnvelope(written)).toEqual(envelope);
    });
    fc.assert(property, { seed: 3, numRuns: 500 });
  });

  test.each([
    '{"kind":"FoldConverged","payload":{"node":"n","winner_index":18446744073709551615,"reason":""}}',
    '{"kind":"RunCompleted","payload":{"output":{"z":1.0,"10":9007199254740993,"9":null}}}',
    '{"kind":"NowObserved","payload":{"now":"2026-03-01T09:15:00.000000001+05:30"}}',
  ])("keeps every digit of %s", (line) => {
    expect(encodeAgentEvent(decodeAgentEvent(line))).toBe(line);
  });

  test("drops unknown keys, reads a null option as absent, and writes floats as floats", () => {
    const line =
      '{"payload":{"observed":3,"x":1,"scope":null,"budget":{"limit":2,"kind":"steps"}},"kind":"BudgetExceeded"}';
    expect(encodeAgentEvent(decodeAgentEvent(line))).toBe(
      '{"kind":"BudgetExceeded","payload":{"budget":{"kind":"steps","limit":2.0},"observed":3.0}}',
    );
  });

  test("clamps token counts", () => {
    const payload = { seq: 1, response: null, usage: { input_tokens: 2 ** 40, output_tokens: -1 } };
    expect(encodeAgentEvent({ kind: "ModelCallCompleted", payload })).toContain(':4294967295,"output_tokens":0}');
  });

  test.each([
    ['{"kind":"toString","payload":{}}', /event\.kind .* "toString"/],
    ['{"kind":"NodeEntered","payload":{}}', /event\.payload\.node must be a string, but is missing/],
    ['{"kind":"RandomObserved","payload":{"value":18446744073709551616}}', /unsigned 64-bit/],
    ['{"kind":"TimerFired","payload":{"seq":1.0}}', /unsigned 64-bit integer, but is 1\.0/],
    ['{"kind":"NowObserved","payload":{"now":"2026-02-30T00:00:00Z"}}', /RFC 3339/],
  ])("is refused for %s", (line, message) => {
    expect(() => decodeAgentEvent(line)).toThrow(message);
  });
});

test("times drop trailing zeros and are subtracted to the nanosecond", () => {
  expect([0, 10_000, 250, 1].map((ms) => formatTime(ms).slice(14))).toEqual([
    "00:00Z",
    "00:10Z",
    "00:00.25Z",
    "00:00.001Z",
  ]);
  expect(timeToMs("1970-01-01T00:00:01.123456789Z")).toBe(1123);
  expect(secondsBetween("2026-03-01T09:15:00.999999999Z", "2026-03-01T10:15:01+01:00")).toBe(1e-9);
});

describe("a log file", () => {
  const envelopes = logOf(started, called("write"), returned(1), completed);
  const texts = envelopes.map(encodeAgentEnvelope);

  test.each([
    ["JSON Lines", `${texts.join("\n")}\n`],
    ["JSON Lines with a BOM, CRLF and blank lines", `\uFEFF${texts.join("\r\n\r\n")}`],
    ["an indented array", `\uFEFF\n${JSON.stringify(envelopes, null, "\t")}\r\n`],
    ["indented objects, one after another", envelopes.map((each) => JSON.stringify(each, null, 2)).join("\n")],
  ])("may be %s", (_, source) => {
    expect(readAgentLog(source).map((entry) => entry.text)).toEqual(texts);
  });

  test("keeps escapes, unknown keys and the spaces inside strings", () => {
    const odd = texts[0].replace("null", '{"\\u00e9\\/":" } \\" ","2":1E+2,"1":0},"later":true');
    expect(readAgentLog(`[ ${odd.replace(",", " ,\n ")} ]`)[0].text).toBe(odd);
  });

  test.each([
    [`${texts[0]}\n${texts[1].slice(0, 50)}`, /line 2 is not valid JSON/],
    [`${texts[0]}\n${texts[2]}`, /line 2 .* seq is 2 where 1 comes next/],
    [texts[0].replace('"seq":0', '"seq":0 0'), /not valid JSON/],
    [`[${texts[0]},\n3]`, /Line 2 does not start a JSON object/],
    [`[${texts[0]}`, /not valid JSON/],
    ['{"a":1}', /line 1 .* run_id must be a string/],
  ])("is refused with the place of its fault (%#)", (source, message) => {
    expect(() => readAgentLog(source)).toThrow(message);
  });
});
