// npx jiti test/release/make-stores.ts NAME: adds fixtures of the present store formats. Run it once for a new format.
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPostgres } from "../support/postgres-server.js";
import * as keelson from "./everything.ts";
import { finishAll, INPUTS, parkedDefinitions } from "./parked.js";
import { postgresProgram } from "./postgres-program.ts";

const stem = join(import.meta.dirname, "../fixtures/stores", process.argv[2]);
if (existsSync(`${stem}.db`)) throw new Error(`${stem}.db exists, and a released fixture never changes.`);

const dir = mkdtempSync(join(tmpdir(), "keelson-fixture-"));
const live = join(dir, "live.db");
const server = await startPostgres();
for (const store of [live, server.url]) {
  let draws = 0n;
  const engine = await keelson.open({ store, clock: keelson.testClock(), random: () => ++draws });
  for (const definition of await parkedDefinitions(keelson, [])) {
    await (await engine.start(definition, INPUTS[definition.name], { id: definition.name })).wait();
  }
  if (store === live) await engine.backup(`${stem}.db`);
  await engine.close();
}
const dump = execFileSync(postgresProgram("pg_dump"), ["--format=custom", "--no-owner", server.url]);
writeFileSync(`${stem}.pgdump`, dump);
await server.stop();

copyFileSync(`${stem}.db`, join(dir, "copy.db"));
writeFileSync(`${stem}.json`, `${JSON.stringify(await finishAll(keelson, join(dir, "copy.db")), null, 2)}\n`);
rmSync(dir, { recursive: true });
