// A workflow asks a person, outlives its engine, waits for a signal and refunds once.
import assert from "node:assert/strict";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { open } from "keelson";
import dispute from "./dispute.ts";

const dir = await mkdtemp(join(tmpdir(), "keelson-dispute-"));
const options = { store: join(dir, "runs.db"), definitions: [dispute] };
process.env.LEDGER = join(dir, "refunds.txt");

const first = await open(options);
const started = await first.start(dispute, { order: "A-17" }, { id: "dispute-A-17" });
const [question] = (await started.wait()).requests;
assert(question);
console.log(question.reason);
await first.close();

// Days later, in any process.
const second = await open(options);
const run = second.run("dispute-A-17");
await run.resume(question.id, { cents: 500 });
await run.signal("parcel-returned");
assert.deepEqual(await run.result(), { cents: 500 });

// Starting it again under the same id finds the finished run.
await (await second.start(dispute, { order: "A-17" }, { id: "dispute-A-17" })).result();
await second.close();

const ledger = await readFile(process.env.LEDGER, "utf8");
assert.match(ledger, /^A-17 500 \S+\n$/);
console.log(`The ledger has one line: ${ledger.trim()}`);
await rm(dir, { recursive: true });
