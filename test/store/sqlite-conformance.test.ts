import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, test } from "vitest";
import { withLargeValues } from "../../src/store/large-values.ts";
import { openSqliteStore } from "../../src/store/sqlite/store.ts";
import { storeChecks } from "../../src/testing/store-conformance.ts";

const folder = mkdtempSync(join(tmpdir(), "keelson-"));
afterAll(() => rmSync(folder, { recursive: true }));

describe("SQLite in a file", () => {
  test.for(storeChecks)("$name", ({ run }, { task }) =>
    run(() => openSqliteStore(join(folder, `${task.id}.db`), Date.now)),
  );
});

describe.for([
  { title: "SQLite in memory", wrap: (store) => store },
  { title: "SQLite with large values kept as blobs", wrap: withLargeValues },
])("$title", ({ wrap }) => {
  test.for(storeChecks)("$name", async ({ run }) => {
    const store = wrap(await openSqliteStore(":memory:", Date.now));
    await run(async () => store);
  });
});
