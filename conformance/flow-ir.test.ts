import { readdirSync, readFileSync } from "node:fs";
import { compileFlow } from "keelson/flow";
import { describe, expect, it } from "vitest";
import { canonicalFlowJson, effectHash, irHash, judgeHash, taggedHash } from "../src/flow/ir-hash.ts";
import { formatBundle, loadBundle } from "../src/flow/ir-load.ts";
import { FLOW_IR } from "../src/flow/ir-schema.ts";
import { hashedSteps } from "../src/flow/ir-walk.ts";
import { lockfileDigest } from "../src/flow/lock.ts";
import { schemaViolations } from "../src/kernel/json-schema.ts";
import { parseExact } from "../src/log/json/exact.ts";
import { testProvider } from "../test/support/test-provider.ts";
import { dataPath } from "./data.ts";

const text = (...path) => readFileSync(dataPath("pointlock", ...path), "utf8");
const json = (...path) => JSON.parse(text(...path));
const files = (...path) => readdirSync(dataPath("pointlock", ...path));
const upstream = json("hashes/upstream.json");
const derived = json("hashes/derived.json");

describe("IR documents", () => {
  it.each(files("ir/positive"))("%s has a good shape, and placeholder hashes that loading refuses", (file) => {
    expect(FLOW_IR.safeParse(json("ir/positive", file)).error).toBeUndefined();
    expect(() => loadBundle(text("ir/positive", file))).toThrow("does not match its hash");
  });

  it.each(files("ir/negative"))("%s is refused for its shape", (file) => {
    expect(() => loadBundle(text("ir/negative", file))).toThrow(/\(at \/.*\)/);
  });
});

describe("hashes", () => {
  it.each(upstream.domainHash)("hashes under the tag $tag", ({ tag, value, hash }) => {
    expect(taggedHash(tag, value)).toBe(hash);
  });

  it.each(upstream.canonicalJson)("writes $inputText canonically", ({ inputText, canonical }) => {
    expect(canonicalFlowJson(parseExact(inputText))).toBe(canonical);
  });

  it.each(Object.entries(derived.ir))("reproduces those of %s", (file, expected) => {
    const flow = parseExact(text("ir/positive", file));
    expect(irHash(flow)).toBe(expected.irHashAsStored);
    const sealed = hashedSteps(flow).map((step) => {
      const hashes = { effectHash: effectHash(step), judgeHash: judgeHash(step) };
      return [Object.assign(step, hashes).stepId, hashes];
    });
    expect(Object.fromEntries(sealed)).toEqual(expected.steps);
    expect(irHash(flow)).toBe(expected.irHashAfterResealingSteps);
  });

  it("reproduces the digest of the lockfile", () => {
    expect(lockfileDigest(json("lockfile.json"))).toBe(derived.lockfileDigest);
  });
});

describe("example flows", () => {
  const schema = json("schema/flow-ir.schema.json");

  it.each(files("flows"))("%s compiles to IR that the published schema accepts and that loads", async (file) => {
    const flow = await compileFlow(dataPath("pointlock/flows", file), {
      providers: [testProvider({ name: "devicerail" })],
    });
    expect(schemaViolations(schema, JSON.parse(formatBundle(flow)))).toEqual([]);
    expect(loadBundle(formatBundle(flow)).root).toEqual(flow.root);
  });
});
