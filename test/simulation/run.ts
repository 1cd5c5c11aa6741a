// npm run simulate -- [how many seeds] [the first seed]. KEELSON_DEBUG=1 prints the logs.
import { simulate } from "./simulation.ts";

const [count = 1000, first = 1] = process.argv.slice(2).map(Number);
let failed = 0;
for (let seed = first; seed < first + count; seed++) {
  const violations = await simulate(seed);
  if (violations.length > 0) failed++;
  for (const violation of violations) console.log(`seed ${seed}: ${violation}`);
  if (seed % 1000 === 0) console.log(`through seed ${seed}: ${failed} failed`);
}
console.log(`${count - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
