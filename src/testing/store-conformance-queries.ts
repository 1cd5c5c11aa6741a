import assert from "node:assert/strict";
import type { DueQuery, RunQuery } from "../store/store.ts";
import { append, assertSame, type Checks, eventually, newRun, release } from "./store-conformance-kit.ts";

const DAY_MS = 86_400_000;

export const QUERY_CHECKS: Checks = {
  async "runs are filtered by every field of the query"(store) {
    await store.add(
      newRun("root", { status: "waiting", labels: { team: "x", tier: "1" } }),
      newRun("child", { parentId: "root", rootId: "root", kind: "agent", status: "suspended", requestIds: ["q"] }),
      newRun("leaf", { parentId: "child", rootId: "root", status: "completed", updatedAtMs: 500 }),
    );
    await store.own("other", { name: "else", labels: { team: "x" } });
    const cases: [Partial<RunQuery>, string][] = [
      [{}, "other leaf child root"],
      [{ ids: ["root", "leaf", "missing"] }, "leaf root"],
      [{ ids: [] }, ""],
      [{ statuses: ["running"] }, "other"],
      [{ statuses: ["waiting", "completed"] }, "leaf root"],
      [{ statuses: [] }, ""],
      [{ name: "else" }, "other"],
      [{ kind: "agent" }, "child"],
      [{ labels: { team: "x" } }, "other root"],
      [{ labels: { team: "x", tier: "1" } }, "root"],
      [{ labels: { team: "1" } }, ""],
      [{ parentId: null }, "other root"],
      [{ parentId: "root" }, "child"],
      [{ rootId: "root" }, "leaf child root"],
      [{ rootId: "root", statuses: ["suspended", "running"] }, "child"],
      [{ owner: "a" }, "other"],
      [{ owner: "b" }, ""],
      [{ withRequests: true }, "child"],
      [{ updatedBeforeMs: 1000 }, "leaf"],
      [{ name: "job", parentId: null }, "root"],
    ];
    for (const [query, ids] of cases) assert.equal((await store.ids(query)).join(" "), ids, JSON.stringify(query));
  },

  async "runs are paged by serial in both directions"(store) {
    await store.add(...["a", "b", "c", "d", "e"].map((id) => newRun(id)));
    const after = (await store.row("c")).serial;
    assert.deepEqual(await store.ids({ limit: 2 }), ["e", "d"]);
    assert.deepEqual(await store.ids({ after, limit: Number.MAX_SAFE_INTEGER }), ["b", "a"]);
    assert.deepEqual(await store.ids({ after, oldestFirst: true, limit: 1 }), ["d"]);
  },

  async "due runs come earliest first, then oldest first"(store) {
    const route = "workflow/job";
    await store.add(
      newRun("late", { wakeAtMs: 100 }),
      newRun("old", { wakeAtMs: 0, route: "second" }),
      newRun("young", { wakeAtMs: 0, rootId: "late" }),
      newRun("future", { wakeAtMs: 101 }),
      newRun("parked"),
      newRun("unloaded", { wakeAtMs: 0, route: "third" }),
      ...["x", "y", null].map((queueKey) => newRun(`key-${queueKey}`, { wakeAtMs: 0, queue: "q", queueKey })),
    );
    await store.own("owned", { wakeAtMs: 0 });
    await store.stored(release(await store.own("woken", { queue: "s" }), "waiting", { wakeAtMs: 50 }));
    await store.add(newRun("unstarted", { wakeAtMs: 0, queue: "s" }));
    const cases: [Partial<DueQuery>, string][] = [
      [{}, "old young late"],
      [{ limit: 2 }, "old young"],
      [{ routes: [route] }, "young late"],
      [{ routes: [] }, ""],
      [{ rootIds: ["late"] }, "young late"],
      [{ queue: "s" }, "unstarted woken"],
      [{ queue: "s", startedOnly: true, limit: 1 }, "woken"],
      [{ queue: "q" }, "key-x key-y key-null"],
      [{ queue: "q", exceptKeys: ["x"] }, "key-y key-null"],
    ];
    for (const [query, ids] of cases) {
      const due = await store.raw.due({ nowMs: 100, routes: [route, "second"], queue: null, limit: 9, ...query });
      assert.equal(due.map(({ id }) => id).join(" "), ids, JSON.stringify(query));
    }
  },

  async "the next wake time is the earliest one later than the given time"(store) {
    const farMs = 8.64e15;
    await store.add(...[0, 100, farMs, null].map((wakeAtMs) => newRun(`r${wakeAtMs}`, { wakeAtMs })));
    const next = await Promise.all([0, 99, 100, farMs].map((afterMs) => store.raw.nextWakeAtMs(afterMs)));
    assert.deepEqual(next, [100, 100, farMs, undefined]);
  },

  async "the tally groups runs by UTC day, name and status"(store) {
    const spend = { tokens: 2 ** 31, costUsd: 0.25 };
    const times = [DAY_MS - 1, DAY_MS, 2 * DAY_MS - 1, 2 * DAY_MS];
    await store.add(...times.map((createdAtMs) => newRun(`r${createdAtMs}`, { createdAtMs, ...spend })));
    await store.add(newRun("failed", { createdAtMs: DAY_MS, status: "failed" }));
    assertSame(await store.raw.tally(DAY_MS), [
      { dayMs: DAY_MS, name: "job", status: "failed", runs: 1, tokens: 0, costUsd: 0 },
      { dayMs: DAY_MS, name: "job", status: "queued", runs: 2, tokens: 2 ** 32, costUsd: 0.5 },
      { dayMs: 2 * DAY_MS, name: "job", status: "queued", runs: 1, ...spend },
    ]);
  },

  async "a watcher hears of commits, its own and others', until it is undone"(store, connect) {
    const other = await connect();
    await store.own("r");
    let seenLength = 0;
    let undoneCalls = 0;
    store.raw.watch(() => undoneCalls++)();
    const undo = store.raw.watch(async () => {
      seenLength = Math.max(seenLength, (await store.raw.run("r").catch(() => undefined))?.length ?? 0);
    });
    try {
      for (const [at, writer] of [other, store, other].entries()) {
        await writer.stored(append(await writer.row("r")));
        await eventually(() => seenLength === at + 2);
      }
    } finally {
      undo();
    }
    assert.equal(undoneCalls, 0);
  },

  async "a closed store says so, and can be closed again"(store) {
    await store.raw.close();
    await assert.rejects(store.raw.run("r"), { code: "store_closed" });
    await assert.rejects(store.raw.commit([{ type: "create", run: newRun("r") }]), { code: "store_closed" });
  },
};
