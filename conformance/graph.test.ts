import { readdirSync, readFileSync } from "node:fs";
import { parse } from "lossless-json";
import { describe, expect, it } from "vitest";
import { holds, parseExpression } from "../src/graph/expression.ts";
import { parseGraph } from "../src/graph/parse.ts";
import { validateGraph } from "../src/graph/validate.ts";
import { schemaViolations } from "../src/kernel/json-schema.ts";
import { dataPath } from "./data.ts";

const read = (path) => readFileSync(dataPath("salvor", path), "utf8");
const filesIn = (folder) => readdirSync(dataPath("salvor", folder));

describe("Salvor graph documents", () => {
  const theirSchema = JSON.parse(read("graphs/schema.json"));

  it.each(filesIn("graphs/valid"))("accepts %s and keeps it in Salvor's shape", (file) => {
    const { document, warnings } = parseGraph(read(`graphs/valid/${file}`), file);
    expect(warnings).toEqual([]);
    expect(schemaViolations(theirSchema, document)).toEqual([]);
  });

  it.each(filesIn("graphs/invalid"))("refuses %s with that code alone", (file) => {
    const { errors } = validateGraph(JSON.parse(read(`graphs/invalid/${file}`)));
    expect(errors.map(({ code }) => `${code}.json`)).toEqual([file]);
  });

  it.each(JSON.parse(read("vectors/hashes.json")).graph_hash)("hashes $file", ({ file, hash }) => {
    expect(parseGraph(read(file), file).hash).toBe(hash);
  });
});

describe("Salvor expressions", () => {
  const parseNumber = (text) => (/^-?\d{16,}$/.test(text) ? BigInt(text) : Number(text));
  const lines = read("vectors/expressions.jsonl").trim().split("\n");

  it.each(lines)("%s", (line) => {
    const { expr, value, result, error } = parse(line, null, { parseNumber });
    if (error) expect(() => parseExpression(expr)).toThrow("expected");
    else expect(holds(parseExpression(expr), value)).toBe(result);
  });
});
