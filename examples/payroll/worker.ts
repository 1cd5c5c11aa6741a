// Starts a month's payroll, or carries it on. It tells its parent of every call.
import { join } from "node:path";
import { open } from "keelson";
import { payroll } from "./payroll.ts";

const [dir = ".", month = "2030-01"] = process.argv.slice(2);
const definition = payroll(join(dir, "ledger.jsonl"), () => process.send?.("call"));
const engine = await open({ store: join(dir, "runs.db"), definitions: [definition] });
const run = await engine.start(definition, { month }, { id: `payroll-${month}` });
const [request] = (await run.wait()).requests;
if (request?.kind === "question") await run.resume(request.id, { approved: true });
const { status, reason, output } = await run.wait();
console.log(`${month}: ${status}`, reason ?? output);
await engine.close();
process.exit(status === "completed" ? 0 : 1);
