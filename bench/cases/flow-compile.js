// Compiles a 500-step flow whose steps all differ, each with arguments, a schema of its own and an assertion.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { compileFlow, http } from "keelson/flow";

const STEPS = 500;
const TARGET_MS = 500;

const step = (index) => `  - id: get_${index}
    invoke:
      action: http.request
      args: { method: GET, url: "\${{ params.base }}/items/${index}" }
    effect: readonly
    expect_schema: { type: object, properties: { status: { type: integer }, field_${index}: { type: string } } }
    expect:
      - expr: \${{ steps.get_${index}.output.status == 200 }}
`;

export default async function flowCompile({ dir }) {
  const path = join(dir, "large.flow.yaml");
  const steps = Array.from({ length: STEPS }, (_, index) => step(index)).join("");
  await writeFile(
    path,
    `flow: large\nprovider: http\nparams: { base: { schema: { type: string } } }\nsteps:\n${steps}`,
  );
  const times = [];
  for (let round = 0; round < 6; round++) {
    const startedAt = performance.now();
    const { root } = await compileFlow(path, { providers: [http()] });
    times.push(performance.now() - startedAt);
    if (root.body.length !== STEPS) throw new Error(`The flow compiled to ${root.body.length} steps.`);
  }
  const [first, ...later] = times;
  const figure = (name, value) => ({ name, value, unit: "ms", target: `< ${TARGET_MS}`, met: value < TARGET_MS });
  return [
    figure("Compile a 500-step flow, first time in a process", first),
    figure("Compile a 500-step flow again (median of 5)", later.sort((a, b) => a - b)[2]),
  ];
}
