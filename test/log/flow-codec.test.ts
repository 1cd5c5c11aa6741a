import { readFileSync } from "node:fs";
import fc from "fast-check";
import {
  decodeFlowPayload,
  EVENT_TYPES,
  encodeFlowEvent,
  flowPayloadSchema,
  formatRunPath,
  instanceOf,
  parseRunPath,
} from "keelson/log";
import { describe, expect, test } from "vitest";
import { schemaViolations } from "../../src/kernel/json-schema.ts";

describe("flow payloads", () => {
  test("a null output is not an absent one", () => {
    expect(decodeFlowPayload('{"type":"stepExited","state":"judged","output":null}')).toHaveProperty("output", null);
    expect(decodeFlowPayload('{"type":"stepExited","state":"judged"}')).not.toHaveProperty("output");
  });

  test("free JSON keeps its digits and key order", () => {
    const text = '{"type":"callFramePopped","outputs":{"b":1.0,"2":18446744073709551615,"a":null}}';
    expect(encodeFlowEvent(decodeFlowPayload(text))).toBe(text);
  });

  test("any JSON survives as an output", () => {
    const survives = (output) => {
      const text = JSON.stringify({ type: "stepExited", state: "judged", output });
      expect(encodeFlowEvent(decodeFlowPayload(text))).toBe(text);
    };
    fc.assert(fc.property(fc.jsonValue(), survives), { seed: 17 });
  });

  test.each([
    ['{"type":"stepExited","state":"judged","colour":1}', /colour/],
    ['{"type":"stepPaused"}', /type/],
    ['{"type":"runSuspended"}', /reason/],
    ['{"type":"actionIntent","callId":"c"}', /argsSnapshot/],
    ['{"type":"actionIntent","callId":"c","argsSnapshot":{},"chainIndex":null}', /chainIndex/],
    ['{"type":"handlerTriggered","hook":"onFail","trigger":0}', /trigger/],
  ])("%s is refused by the codec and by the schema", (text, cause) => {
    expect(() => decodeFlowPayload(text)).toThrow(cause);
    expect(schemaViolations(flowPayloadSchema(), JSON.parse(text))).not.toEqual([]);
  });

  test("a step's question needs a mode", () => {
    const text = '{"type":"humanRequested","requestId":"r","purpose":"step","prompt":"?","presents":[]}';
    expect(() => decodeFlowPayload(text)).toThrow(/mode: is required/);
  });

  test("the shipped schema is current and lists the 17 types", () => {
    const shipped = JSON.parse(readFileSync("schemas/flow-payload.schema.json", "utf8"));
    expect(shipped).toEqual(flowPayloadSchema());
    expect(shipped.oneOf.map(({ properties }) => properties.type.const)).toEqual(EVENT_TYPES);
    expect(EVENT_TYPES).toHaveLength(17);
  });
});

describe("run paths", () => {
  const id = fc.stringMatching(/^[a-g_][a-z0-9_-]{0,4}(:[a-z]{1,3})?$/);
  const hash = fc.stringMatching(/^sha256:[0-9a-f]{8}$/);
  const flowId = fc.stringMatching(/^[a-z][a-z.-]{0,4}$/);
  const ordinal = fc.integer({ min: 1, max: 99 });
  const frame = (kind, fields) => fc.record({ kind: fc.constant(kind), ...fields }, { noNullPrototype: true });
  const step = frame("step", { stepId: id });
  const callee = { calleeFlowId: flowId, calleeIrHash: hash };
  const attempt = frame("attempt", { n: ordinal });
  const segment = fc.oneof(
    fc.tuple(step),
    fc.tuple(step, frame("iteration", { index: fc.nat(99) })),
    fc.tuple(step, attempt, frame("phase", { phase: fc.constantFrom("act", "observe") })),
    fc.tuple(frame("call", { stepId: id, ...callee })),
    fc.tuple(frame("call", { stepId: id, ...callee }), attempt),
    fc.tuple(step, frame("hook", { hook: fc.constant("onFail"), trigger: ordinal }), frame("call", callee)),
  );

  test("every path reads back from its text", () => {
    const readsBack = (root, segments) => {
      const path = [root, ...segments.flat()];
      expect(parseRunPath(formatRunPath(path))).toEqual(path);
    };
    fc.assert(fc.property(frame("flow", { flowId, irHash: hash }), fc.array(segment), readsBack), { seed: 17 });
  });

  test("an instance has no hashes and no trailing detail", () => {
    const path = parseRunPath("shop@0a1b2c3d/each[2]/buy/call→order@11223344/pay#3:assert!paid");
    expect(instanceOf(path)).toBe("shop/each[2]/buy/call→order/pay");
  });
});
