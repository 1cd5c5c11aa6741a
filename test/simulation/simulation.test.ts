import { afterEach, describe, expect, test, vi } from "vitest";
import { OwnedRun } from "../../src/kernel/owned-run.ts";
import { Recording } from "../../src/workflow/recording.ts";
import { simulate } from "./simulation.ts";

test("the kernel holds through 300 storms", async () => {
  const found = [];
  for (let seed = 1; seed <= 300; seed++)
    found.push(...(await simulate(seed)).map((fault) => `seed ${seed}: ${fault}`));
  expect(found).toEqual([]);
}, 120_000);

describe("the simulator catches a kernel without", () => {
  afterEach(() => vi.restoreAllMocks());

  async function catches(pattern, options = {}) {
    for (let seed = 1; seed <= 300; seed++) {
      if ((await simulate(seed, options)).some((violation) => pattern.test(violation))) return true;
    }
    return false;
  }

  test("the barrier", async () => {
    vi.spyOn(OwnedRun.prototype, "saved").mockResolvedValue();
    expect(await catches(/^repeated write/)).toBe(true);
  });

  test("the fence", async () => {
    const unfenced = async (store, change) => {
      const run = change.type === "append" && (await store.run(change.runId));
      return run ? { ...change, epoch: run.epoch, from: run.length } : change;
    };
    const tamper = (store) => ({
      ...store,
      commit: async (changes) => store.commit(await Promise.all(changes.map((change) => unfenced(store, change)))),
    });
    expect(await catches(/^(chain_broken|repeated write)/, { tamper })).toBe(true);
  });

  test("ordered delivery", async () => {
    const { takeOutcome } = Recording.prototype;
    vi.spyOn(Recording.prototype, "takeOutcome").mockImplementation(function () {
      // Outcomes come in the order in which they were asked for, as they would from a table of results.
      const askedAt = ({ event, position }) => event.payload.seq ?? position;
      if (this.outcomesUsed === 0) this.outcomes.sort((a, b) => askedAt(a) - askedAt(b));
      const outcome = this.outcomes[this.outcomesUsed];
      if (outcome) this.outcomes[this.outcomesUsed] = { ...outcome, position: askedAt(outcome) };
      return takeOutcome.call(this);
    });
    expect(await catches(/^blocked: .*no longer matches/)).toBe(true);
  });
});
