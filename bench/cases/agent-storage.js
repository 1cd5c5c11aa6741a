// How much a store grows by for an agent whose every turn is one model call and one tool result of 2 KB.
import { randomBytes } from "node:crypto";
import { mkdir, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { agent, open, tool } from "keelson";
import { scriptedModel } from "keelson/testing";

const TURN_BYTES = 2048;
const TARGET = 1.6;
const LINEAR_WITHIN = 1.05;

// Base64 of random bytes, which compresses little.
const read = tool({ name: "read", effect: "read", execute: () => randomBytes(TURN_BYTES * 0.75).toString("base64") });

/** The size of the folder after one more run, with the engine closed. */
async function bytesAfter(folder, turns, recordPrompts) {
  const model = scriptedModel(({ turn }) => (turn < turns ? { calls: [{ tool: "read" }] } : "done"));
  const engine = await open({ store: join(folder, "runs.db") });
  await (await engine.start(agent({ name: "reader", model, tools: [read], recordPrompts }), "Read on.")).result();
  await engine.close();
  const files = await Promise.all((await readdir(folder)).map((name) => stat(join(folder, name))));
  return files.reduce((sum, { size }) => sum + size, 0);
}

async function timesPayload(dir, turns, recordPrompts) {
  const folder = join(dir, `agent-${turns}-${recordPrompts}`);
  await mkdir(folder);
  const before = await bytesAfter(folder, 1, recordPrompts);
  return ((await bytesAfter(folder, turns, recordPrompts)) - before) / (turns * TURN_BYTES);
}

export default async function agentStorage({ dir }) {
  const plain = await timesPayload(dir, 200, false);
  const recorded = await timesPayload(dir, 200, true);
  const growth = (await timesPayload(dir, 400, true)) / recorded;
  const unit = "times the payload";
  return [
    { name: "200 agent turns of 2 KB, on disk", value: plain, unit, target: TARGET, met: plain <= TARGET },
    { name: "the same with prompts recorded", value: recorded, unit },
    {
      name: "bytes a turn with prompts recorded, 400 turns against 200",
      value: growth,
      unit: "times",
      target: LINEAR_WITHIN,
      met: growth <= LINEAR_WITHIN,
    },
  ];
}
