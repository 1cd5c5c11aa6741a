import assert from "node:assert/strict";
import type { Change } from "../store/changes.ts";
import {
  append,
  assertHas,
  assertSame,
  type Checks,
  newRun,
  OTHER,
  outcome,
  post,
  release,
} from "./store-conformance-kit.ts";

export const MAIL_CHECKS: Checks = {
  async "mail makes an ownerless run queued and due, and arrives in order"(store) {
    await store.add(newRun("r", { status: "waiting", wakeAtMs: 9000 }));
    await store.expect(["ok", "ok"], [post("r", null, "1"), post("r", "k", "2")]);
    await store.stored({ type: "write", send: [{ runId: "r", key: null, body: "1" }] });
    assertHas(await store.row("r"), { status: "queued", wakeAtMs: 0 });
    const mail = await store.raw.mail("r");
    assert.deepEqual(
      mail.map(({ key, body }) => `${key} ${body}`),
      ["null 1", "k 2", "null 1"],
    );
    assert.ok(mail.every(({ id }, at) => at === 0 || id > Number(mail[at - 1]?.id)));
  },

  async "mail leaves an owned run as it is, and its owner can find it"(store) {
    const run = await store.own("r");
    await store.own("quiet");
    await store.own("theirs", {}, OTHER);
    await store.expect(["ok", "ok", "ok"], [post("r", null), post("r", null), post("theirs", null)]);
    assertSame(await store.row("r"), run);
    assert.deepEqual(await store.raw.mailed("a"), ["r"]);
  },

  async "consumed mail goes, and keyed mail stays as a decision"(store) {
    for (const [id, beside] of [["plain", []] as const, ["mixed", [{ type: "write" }]] as const]) {
      const run = await store.own(id);
      await store.raw.commit([post(id, "x", "1"), post(id, null, "2"), post(id, "y", "3"), post(id, "z", "4")]);
      const [x, unkeyed, y, z] = structuredClone(await store.raw.mail(id));
      const consume = [y, unkeyed, x].map((mail) => Number(mail?.id));
      await store.raw.commit([append(run, { consume, epoch: 9 }), ...beside]);
      assert.equal((await store.raw.mail(id)).length, 4);
      await store.raw.commit([append(run, { consume }), ...beside]);
      assertSame(await store.raw.mail(id), [z]);
      assertSame(await store.raw.decisions(id), [x, y]);
    }
  },

  async "a run accepts a key once, for ever, and names the winner"(store) {
    const run = await store.own("r");
    await store.own("s");
    const [, second] = await store.raw.commit([post("r", "k", "1"), post("r", "k", "2")]);
    const [winner] = structuredClone(await store.raw.mail("r"));
    const duplicate = { ok: false, refusal: "duplicate", winner };
    assertSame(second, duplicate);
    await store.stored({ ...release(run, "completed"), consume: [Number(winner?.id)] });
    assertSame(await store.one(post("r", "k", "3")), duplicate);
    await store.expect(["ok"], [post("s", "k")]);
  },

  async "a post is refused as missing, ended or closed"(store) {
    await store.add(
      newRun("ended", { status: "cancelled" }),
      newRun("r", { status: "suspended", requestIds: ["p", "q"] }),
    );
    const answer = (runId: string, answers: string): Change => ({ ...post(runId, null), answers });
    await store.expect(["missing", "ended", "closed"], [answer("other", "p"), answer("ended", "p"), answer("r", "x")]);
    assertHas(await store.row("r"), { status: "suspended", wakeAtMs: null });
    await store.expect(["ok", "closed"], [answer("r", "p"), answer("r", "p")]);
    assertHas(await store.row("r"), { requestIds: ["q"] });
    assert.equal((await store.raw.mail("r")).length, 1);
  },

  async "sent mail follows creates, and is dropped when it cannot be delivered"(store) {
    await store.add(newRun("ended", { status: "completed" }));
    const send = ["new", "new", "ended", "missing"].map((runId, at) => ({ runId, key: "k", body: String(at) }));
    await store.stored({ type: "write", create: [newRun("new")], send });
    assert.deepEqual(await store.bodies("new"), ["0"]);
    assertHas(await store.row("new"), { status: "queued", wakeAtMs: 0 });
    assertHas(await store.row("ended"), { status: "completed", wakeAtMs: null });
    await store.add(newRun("missing"));
    assert.deepEqual([await store.bodies("ended"), await store.bodies("missing")], [[], []]);
  },

  async "mail with a used key wakes nobody"(store) {
    const run = await store.own("r");
    await store.stored(post("r", "k"));
    await store.stored({ ...release(run, "waiting"), consume: (await store.raw.mail("r")).map(({ id }) => id) });
    await store.stored({ type: "write", send: [{ runId: "r", key: "k", body: "{}" }] });
    assertHas(await store.row("r"), { status: "waiting", wakeAtMs: null });
  },

  async "pending mail keeps a run owned, but the rest of the change is stored"(store) {
    const run = await store.own("r");
    await store.stored(post("r", null));
    assertSame(await store.one({ ...release(run, "waiting"), create: [newRun("child")] }), {
      ok: true,
      released: false,
    });
    assertHas(await store.row("r"), { owner: "a", status: "running", length: 2 });
    await store.row("child");
    const despite = release(await store.row("r"), "blocked", { despiteMail: true });
    assertSame(await store.one(despite), { ok: true, released: true });
    assertHas(await store.row("r"), { owner: null, status: "blocked", wakeAtMs: null });
    assert.equal((await store.raw.mail("r")).length, 1);
  },

  async "a release sees the mail of its own batch and change"(store) {
    const [r, s] = [await store.own("r"), await store.own("s")];
    const toItself = { ...release(s, "waiting"), send: [{ runId: "s", key: null, body: "{}" }] };
    const kept = { ok: true, released: false };
    assertSame(await store.raw.commit([post("r", null), release(r, "waiting"), toItself]), [{ ok: true }, kept, kept]);
  },

  async "a run that ends consumes its mail"(store) {
    const run = await store.own("r");
    await store.raw.commit([post("r", "old"), post("r", null)]);
    const receipts = await store.raw.commit([post("r", "new"), post("r", null), release(run, "completed")]);
    assertSame(receipts[2], { ok: true, released: true });
    assert.deepEqual(await store.bodies("r"), []);
    assert.deepEqual(
      (await store.raw.decisions("r")).map(({ key }) => key),
      ["old", "new"],
    );
  },

  async "mail that races a release is never left asleep"(store, connect) {
    const sender = await connect();
    for (let round = 0; round < 20; round++) {
      const run = await store.own(`r${round}`);
      const race = [() => store.stored(release(run, "waiting")), () => sender.stored(post(run.id, null))];
      await Promise.all((round % 2 ? race : race.reverse()).map((start) => start()));
      const { owner, status, wakeAtMs } = await store.row(run.id);
      assert.ok(owner === "a" || (status === "queued" && wakeAtMs === 0), `${status} with mail pending`);
    }
  },

  async "of answers that race, one wins"(store, connect) {
    await store.add(newRun("r", { status: "suspended", requestIds: ["q"] }));
    const stores = [store, await connect(), await connect()];
    const receipts = await Promise.all(
      stores.map((each, at) => each.one({ ...post("r", "q", `${at}`), answers: "q" })),
    );
    assert.deepEqual(receipts.map(outcome).sort(), ["duplicate", "duplicate", "ok"]);
    assert.deepEqual(await store.bodies("r"), [String(receipts.findIndex(({ ok }) => ok))]);
  },

  async "batches that touch the same things in opposite orders all commit"(store, connect) {
    const ids = ["a", "b", "c", "d", "e", "f"];
    await store.add(...ids.map((id) => newRun(id)));
    const other = await connect();
    for (let round = 0; round < 5; round++) {
      const changes = ids.map((id) => ({
        ...post(id, null),
        create: [newRun(`${id}${round}`)],
        records: [id, `${id}${round}`].map((key) => ({ key, value: "v" })),
        blobs: [{ hash: `${id}${round}`, bytes: new Uint8Array(1), runId: id }],
      }));
      const allStored = ids.map(() => "ok");
      await Promise.all([store.expect(allStored, changes), other.expect(allStored, changes.toReversed())]);
    }
    assert.equal((await store.raw.mail("c")).length, 10);
    assertHas(await store.raw.record("c"), { version: 10 });
    assertHas(await store.raw.record("c4"), { version: 2 });
  },
};
