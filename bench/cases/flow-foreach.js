// A foreach over 1,000 and 10,000 actions that do nothing, to show that time and storage grow with the items alone.
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { open } from "keelson";
import { loadFlow, provider } from "keelson/flow";

const LARGEST_RATIO = 12;
const SOURCE = `flow: many
provider: idle
params: { items: { schema: { type: array }, required: true } }
steps:
  - id: each
    foreach:
      in: \${{ params.items }}
      as: item
      steps:
        - id: nothing
          invoke: { action: nothing, args: { item: "\${{ iter.item }}" } }
          effect: readonly
`;

async function measure(dir, name, count) {
  let calls = 0;
  const providers = [provider({ name: "idle", actions: { nothing: { execute: () => void calls++ } } })];
  const definition = await loadFlow("many.flow.yaml", { source: SOURCE, providers });
  const engine = await open({ store: join(dir, `${name}.db`) });
  const startedAt = performance.now();
  await (await engine.start(definition, { items: Array.from({ length: count }, (_, index) => index) })).result();
  const ms = performance.now() - startedAt;
  await engine.close();
  if (calls !== count) throw new Error(`${count} items made ${calls} calls.`);
  const files = (await readdir(dir)).filter((file) => file.startsWith(`${name}.db`));
  const sizes = await Promise.all(files.map(async (file) => (await stat(join(dir, file))).size));
  return { ms, bytes: sizes.reduce((sum, size) => sum + size, 0) };
}

async function median(dir, count) {
  const rounds = [];
  for (let round = 0; round < 3; round++) rounds.push(await measure(dir, `foreach-${count}-${round}`, count));
  return rounds.sort((a, b) => a.ms - b.ms)[1];
}

export default async function flowForeach({ dir }) {
  await measure(dir, "foreach-warm-up", 1000);
  const small = await median(dir, 1000);
  const large = await median(dir, 10_000);
  const ratio = (name, value) => ({
    name,
    value,
    unit: "×",
    target: `≤ ${LARGEST_RATIO}`,
    met: value <= LARGEST_RATIO,
  });
  return [
    { name: "Flow: foreach over 10,000 no-op reads (median of 3)", value: large.ms, unit: "ms" },
    { name: "Flow: storage for each round of that foreach", value: large.bytes / 10_000, unit: "bytes" },
    ratio("Flow: foreach time, 10,000 items against 1,000", large.ms / small.ms),
    ratio("Flow: foreach storage, 10,000 items against 1,000", large.bytes / small.bytes),
  ];
}
