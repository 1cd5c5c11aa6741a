import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { copyFileSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "vite";
import { describe, expect, onTestFinished, test } from "vitest";
import { alias } from "../../vitest.config.ts";
import { lacksPostgres, postgresUrl, sql } from "../support/postgres.ts";
import * as keelson from "./everything.ts";
import { finishAll } from "./parked.js";
import { postgresProgram } from "./postgres-program.ts";

const STORES = join(import.meta.dirname, "../fixtures/stores");
const releases = readdirSync(STORES).flatMap((name) => (name.endsWith(".db") ? [name.slice(0, -3)] : []));

function temporary(parent = tmpdir()) {
  const dir = mkdtempSync(join(parent, "keelson-release-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

describe.for(releases)("parked runs of every kind, stored in %s, resume with the same ids and keys", (release) => {
  const stem = join(STORES, release);
  const expected = JSON.parse(readFileSync(`${stem}.json`, "utf8"));
  const sqliteCopy = () => {
    const path = join(temporary(), "runs.db");
    copyFileSync(`${stem}.db`, path);
    return path;
  };

  test("on SQLite", async () => {
    expect(await finishAll(keelson, sqliteCopy())).toEqual(expected);
    expect(expected.sent.map(([name]) => name)).toEqual(Array(6).fill("book"));
  });

  test("under a minified build", async () => {
    // Inside node_modules, so that the bundle finds its dependencies and is loaded as it is.
    const outDir = temporary(join(import.meta.dirname, "../../node_modules"));
    const rolldownOptions = { output: { entryFileNames: "[name].mjs", chunkFileNames: "[name]-[hash].mjs" } };
    const options = { ssr: join(import.meta.dirname, "everything.ts"), minify: true, outDir, rolldownOptions };
    await build({ configFile: false, logLevel: "error", resolve: { alias }, build: options });
    const minified = await import(join(outDir, "everything.mjs"));
    expect(minified.workflow.name).not.toBe("workflow");
    expect(await finishAll(minified, sqliteCopy())).toEqual(expected);
  });

  test.skipIf(lacksPostgres({ ownServer: true }))("on PostgreSQL", async () => {
    const url = new URL(postgresUrl);
    const database = `release_${randomUUID().slice(0, 8)}`;
    url.pathname = database;
    await sql(`CREATE DATABASE ${database}`);
    onTestFinished(() => sql(`DROP DATABASE ${database} WITH (FORCE)`));
    execFileSync(postgresProgram("pg_restore"), ["--no-owner", "--dbname", url.href, `${stem}.pgdump`]);
    expect(await finishAll(keelson, url.href)).toEqual(expected);
  });
});
