import { readdirSync, readFileSync } from "node:fs";
import {
  AgentFold,
  AppendValidator,
  decodeAgentEnvelope,
  encodeAgentEnvelope,
  encodeAgentState,
  float,
  hashJson,
  parseExact,
  readAgentLog,
  stringifyExact,
} from "keelson/log";
import { describe, expect, test } from "vitest";
import { BudgetMeter } from "../src/log/agent/budget.ts";
import { decodeAgentEvent, decodeOwnAgentEnvelope, encodeAgentEvent } from "../src/log/agent/codec.ts";
import { dataPath } from "./data.ts";

const read = (...parts) => readFileSync(dataPath("salvor", ...parts), "utf8");
const lines = (...parts) =>
  read(...parts)
    .trimEnd()
    .split("\n");
const names = readdirSync(dataPath("salvor", "logs")).map((file) => file.replace(".json", ""));
const envelopesOf = (name) => readAgentLog(read("logs", `${name}.json`)).map(({ envelope }) => envelope);
const vectors = JSON.parse(read("vectors", "hashes.json"));

function budgetLine(meter, declared) {
  const crossing = meter.test(declared);
  const [seen, raised] = [meter.observations(), meter.extensions()];
  return stringifyExact({
    crossed: crossing !== undefined,
    budget: crossing && { kind: crossing.budget.kind, limit: float(crossing.budget.limit) },
    observed: crossing && float(crossing.observed),
    observations: { ...seen, elapsed_seconds: float(seen.elapsed_seconds) },
    extensions: { ...raised, cost_usd: float(raised.cost_usd), wall_time_seconds: float(raised.wall_time_seconds) },
  });
}

test("the data holds logs", () => expect(names).toContain("large_1k"));

describe.each(names)("the log %s", (name) => {
  test("folds to the expected state at every prefix, byte for byte", () => {
    const fold = new AgentFold();
    const states = [encodeAgentState(fold.state())];
    for (const envelope of envelopesOf(name)) {
      fold.apply(envelope);
      states.push(encodeAgentState(fold.state()));
    }
    expect(states).toEqual(lines("expected", `${name}.jsonl`));
  });

  test("gives the expected answer to every budget, byte for byte", () => {
    const meter = new BudgetMeter();
    for (const envelope of envelopesOf(name)) meter.apply(envelope);
    const answers = JSON.parse(read("budget-declarations.json")).map(({ budgets }) => budgetLine(meter, budgets));
    expect(answers).toEqual(lines("expected-budgets", `${name}.jsonl`));
  });

  test("passes the strict validator, unless it ends directly after an intent", () => {
    const validator = new AppendValidator();
    const rules = envelopesOf(name).flatMap((envelope) => validator.append(envelope)?.rule ?? []);
    expect(rules).toEqual(name === "failed" ? ["ExpectedCompletion"] : []);
  });
});

describe("the wire form", () => {
  const files = [...names.map((name) => `logs/${name}.json`), "wire/hero.json", "wire/parked_and_terminal.json"];

  test.each(files)("of %s survives reading and writing", (file) => {
    const entries = readAgentLog(read(file));
    const compact = stringifyExact(parseExact(read(file)));
    expect(`[${entries.map(({ text }) => text)}]`).toBe(compact);
    expect(`[${entries.map(({ envelope }) => encodeAgentEnvelope(envelope))}]`).toBe(compact);
  });

  test.each(lines("wire", "envelopes.jsonl"))("of envelope %# survives both decoders", (line) => {
    expect(encodeAgentEnvelope(decodeAgentEnvelope(line))).toBe(line);
    expect(encodeAgentEnvelope(decodeOwnAgentEnvelope(line))).toBe(line);
  });

  test.each(lines("wire", "events.jsonl"))("of event %# survives", (line) => {
    expect(encodeAgentEvent(decodeAgentEvent(line))).toBe(line);
  });
});

describe("hashes", () => {
  test.each(vectors.client_tool_key)("the key of a call to $tool performed by a client", ({ run, seq, tool, hash }) => {
    expect(hashJson({ run, seq, tool })).toBe(hash);
  });

  test.each(vectors.request_hash)("a first request in the Anthropic Messages form", ({ agent, input, hash_prefix }) => {
    const messages = [{ role: "user", content: input }];
    const hash = hashJson({ model: agent.model, max_tokens: 4096, system: agent.system_prompt, messages });
    expect(hash.slice(0, hash_prefix.length)).toBe(hash_prefix);
  });
});
