import { openPostgresStore } from "keelson/postgres";
import { describe, test } from "vitest";
import { storeChecks } from "../../src/testing/store-conformance.ts";
import { lacksPostgres, newPostgresStore } from "../support/postgres.ts";

describe.skipIf(lacksPostgres())("PostgreSQL", () => {
  test.for(storeChecks)("$name", ({ run }) => {
    const { url } = newPostgresStore();
    return run(() => openPostgresStore(url));
  });
});
