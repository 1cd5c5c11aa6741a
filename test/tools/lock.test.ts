import { expect, test } from "vitest";
import { driftError, findDrift } from "../../src/tools/lock.ts";

test("order and undefined fields are no drift", () => {
  const locked = [{ name: "a", inputSchema: { x: 1, y: [2] } }, { name: "b" }];
  const live = [
    { name: "b", outputSchema: undefined },
    { inputSchema: { y: [2], x: 1 }, name: "a" },
  ];
  expect(findDrift(locked, live)).toEqual([]);
});

test("each difference gets a line", () => {
  const locked = [{ name: "gone" }, { name: "kept", schema: { required: ["a"], items: [], old: null } }];
  const live = [{ name: "new\nline" }, { name: "kept", schema: { required: ["a", "b"], items: {}, max: 0 } }];
  expect(driftError("The shop", findDrift(locked, live), "").message.split("\n  ")).toEqual([
    "The shop no longer matches its lock:",
    "- gone is gone",
    '~ kept: schema.required was ["a"], is ["a","b"]',
    "~ kept: schema.items was [], is {}",
    "- kept: schema.old is gone",
    "+ kept: schema.max is new: 0",
    "+ new\\nline is new",
  ]);
});
