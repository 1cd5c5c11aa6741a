import { expect, it } from "vitest";
import { commandsIn, workspace } from "../cli/support.ts";

const dispute = (cents) => `import { appendFileSync } from "node:fs";
import { tool, workflow } from "keelson";
const refund = tool({ name: "refund", execute: (cents) => appendFileSync("bank", cents + "\\n") });
export default workflow({ name: "dispute", async run(ctx) {
  await ctx.step("load", () => "A-17", { effect: "read" });
  await ctx.call(refund, ${cents});
  return ctx.suspend({ reason: "Close it?" });
} });`;

it("gates a deploy, previews the edit and prints the fork that gets past it", async () => {
  const sh = workspace();
  await sh.keelson("run", sh.write("dispute.js", dispute(500)), "--id", "d1");
  expect(await sh.keelson("check", "dispute.js", "--runs", "--json")).toMatchObject({ code: 0, json: { ok: true } });
  sh.write("dispute.js", dispute(50));
  const [gate, table, json] = await Promise.all([
    sh.keelson("check", "dispute.js", "--runs"),
    sh.keelson("resume", "d1", "dispute.js", "--preview"),
    sh.keelson("resume", "d1", "dispute.js", "--preview", "--json"),
  ]);
  expect([gate.code, table.code, json.code]).toEqual([1, 1, 1]);
  await expect(table.stdout).toMatchFileSnapshot("stranded.txt");
  expect(gate.stdout).toContain(table.stdout);
  expect(json.json).toMatchObject({ outcome: "stranded", fork: { position: 3 } });

  const refused = await sh.keelson("fork", "d1");
  expect([refused.code, sh.lines("bank")]).toEqual([70, ["500"]]);
  expect(refused.stderr).toContain("keelson fork d1 --position 3 --acknowledge-writes 3");
  expect((await sh.shell(commandsIn(table.stdout)[0])).code).toBe(3);
  expect(sh.lines("bank")).toEqual(["500", "50"]);
});
