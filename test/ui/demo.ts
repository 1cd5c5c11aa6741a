import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { Client } from "keelson/client";
import { beforeAll, expect, it } from "vitest";
import { expectAccessible, openView, press, textOf, visit } from "./browser.ts";

export function demo() {
  let url;
  let client;
  const payloads = async (id, kind) =>
    (await client.log(id))
      .map((line) => JSON.parse(line).event)
      .flatMap((event) => (event.kind === kind ? [event.payload] : []));

  beforeAll(async () => {
    // With nothing on its PATH, the demo cannot be leaning on a browser.
    const child = spawn(process.execPath, ["bin/keelson.js", "demo", "--serve", "--port", "0", "--json"], {
      env: { PATH: "" },
    });
    const exit = once(child, "exit");
    const failure = exit.then(() => Promise.reject(new Error(String(child.stderr.read()))));
    const started = JSON.parse((await Promise.race([once(createInterface(child.stdout), "line"), failure]))[0]);
    url = started.url;
    client = new Client({ url });
    return async () => {
      child.kill("SIGINT");
      expect([(await exit)[0], existsSync(started.store)]).toEqual([0, false]);
    };
  });

  it("lists first the runs that need a person, charts spend, filters, and works from the keyboard", async () => {
    const page = await visit(url);
    const ids = page.locator(".run-link .mono");
    await textOf(ids).toMatch(/^trim-V-219 INV-7740 ports-north-range INV-7731 claim-2041 delay-V-218 trim-V-217/);
    const spent = (await client.tallies()).reduce(
      (sum, { name, costUsd }) => sum + (name === "cargo-claims" ? costUsd : 0),
      0,
    );
    await textOf(page.locator(".legend")).toContain(`cargo-claims $${spent.toFixed(2)}`);
    expect(await page.getByRole("img", { name: /cargo-claims/ }).count()).toBe(14);
    await expectAccessible(page);

    await page.keyboard.press("/");
    await page.keyboard.type("team=finance");
    await textOf(ids).toBe("INV-7740 INV-7731 INV-7718 INV-7702");
    await page.getByLabel("Status").selectOption("Failed");
    await textOf(ids).toBe("INV-7702");
    await page.getByLabel("Definition", { exact: true }).selectOption("cargo-claims");
    await page.waitForURL(/label=team%3Dfinance&status=failed&definition=cargo-claims/);
    await page.getByRole("link", { name: "Clear the filters" }).click();

    await textOf(ids).toMatch(/^trim-V-219/);
    for (const key of ["j", "j", "Enter"]) await page.keyboard.press(key);
    await page.waitForURL(/#\/runs\/INV-7740$/);
    await press(page, "Use the dark theme");
    await page.reload();
    await page.getByRole("button", { name: "Use the light theme" }).waitFor();
    expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe("rgb(13, 16, 21)");
  });

  it("approves with edits, settles a write and raises a budget in the inbox", async () => {
    const page = await visit(`${url}/#/inbox`);
    const [approval, doubt, budget] = ["claim-2041", "INV-7731", "ports-north-range"].map((name) =>
      page.getByRole("article", { name }),
    );
    await page.getByLabel("Record answers as").fill("second-mate");
    await press(approval, "Edit the input");
    await approval.getByLabel("dollars").fill("1500");
    await textOf(doubt).toMatch(/bank_transfer.*"INV-7731".*18400/);
    expect(await doubt.getByRole("button", { name: "Settle" }).isDisabled()).toBe(true);
    await doubt.getByLabel("It happened").check();
    await doubt.getByRole("textbox", { name: "Result" }).fill('{"reference": "TR-found"}');
    await budget.getByLabel("Add dollars").fill("0.42");
    await expectAccessible(page);

    const doubtTop = () => doubt.evaluate((card) => card.offsetTop);
    const topBefore = await doubtTop();
    await press(approval, "Approve with edits");
    await textOf(approval).toMatch(/^Answered/);
    expect(await doubtTop()).toBe(topBefore);
    await press(doubt, "Record that it happened");
    await press(budget, "Raise to $0.50");
    await textOf(page.getByRole("link", { name: /^Inbox/ })).toBe("Inbox 2");

    expect((await client.wait("INV-7731")).output).toEqual({ reference: "TR-found" });
    expect(await payloads("INV-7731", "AttemptStarted")).toEqual([]);
    await expect
      .poll(() => payloads("ports-north-range", "Resumed"))
      .toMatchObject([{ input: { extend: { cost_usd: 0.42 } }, actor: "second-mate" }]);
    await expect
      .poll(async () => (await payloads("claim-2041", "ToolCallRequested"))[2]?.input)
      .toEqual({ booking: "BK-2041", dollars: 1500, method: "transfer" });
  });

  it("scrubs to any position, and links to it", async () => {
    const page = await visit(`${url}/#/runs/claim-2033`);
    const details = page.getByRole("region", { name: "Details" });
    const payment = page.getByRole("option", { name: /^11 pay_claim/ });
    await textOf(payment).toMatch(/WRITE .* (\d+ ms|[\d.]+ s)$/);
    await page.getByRole("slider").fill("4");
    await textOf(details).toMatch(/^State after event 4 Awaiting a tool .* Open calls .*get_booking.*get_survey/);
    await page.getByRole("slider").fill("10");
    await page.keyboard.press("]");
    await page.waitForURL(/at=11$/);
    await page.reload();
    await textOf(details).toMatch(/^State after event 11 Write open .*"pay_claim"/);
    await textOf(payment).toMatch(/open$/);
    await expectAccessible(page);

    await page.keyboard.press("2");
    const conversation = page.getByRole("region", { name: "Conversation" });
    await textOf(conversation).toContain("The claim is valid.");
    await textOf(conversation).not.toContain("its ticket is closed");
    await page.keyboard.press("l");
    await textOf(conversation).toContain("its ticket is closed");
    await expectAccessible(page);
  });

  it("draws the path that a graph took, and forks from a node once its write is allowed", async () => {
    const page = await visit(`${url}/#/runs/delay-V-218`);
    const nodes = page.locator(".node");
    await textOf(nodes).toMatch(/took major .* 5 of 5 done .* pass 1 won .* Note the new time tool · skipped/);
    await page.getByLabel("triage to draft: taken").waitFor({ state: "attached" });
    await page.getByLabel("triage to note: not taken").waitFor({ state: "attached" });
    await page.getByRole("slider").fill("32");
    await textOf(nodes).toContain("2 of 5 done");
    await press(page, "Latest");
    await press(page, /^Sign off/);
    await expectAccessible(page);

    await press(page, "Fork from here…");
    const fork = page.getByRole("button", { name: "Fork and repeat 1 write" });
    expect(await fork.isDisabled()).toBe(true);
    await page.getByLabel(/email_shippers.*Weather has delayed/).check();
    await expectAccessible(page);
    await fork.click();
    await page.getByRole("button", { name: /^Sign off.*Suspended/ }).waitFor();
    const [made] = await client.forks("delay-V-218");
    expect(page.url()).toContain(made.id);
    expect((await payloads(made.id, "GraphRunStarted"))[0].forked_from).toMatchObject({
      from_node: "sign_off",
      acknowledged_writes: [42],
    });

    await page.getByRole("link", { name: "delay-V-218" }).click();
    await textOf(nodes).toContain("5 of 5 done");
    await openView(page, "Children");
    await textOf(page.locator("tbody")).toMatch(/^Forks .*Suspended.* Children( .*?Completed){5}/);
  });

  it("shows a flow's verdicts, screenshots and alignment", async () => {
    const page = await visit(`${url}/#/runs/trim-V-217`);
    await textOf(page.getByRole("option", { name: /check_trim/ })).toMatch(/^Pass check_trim was fail/);
    await page.getByRole("option", { name: "[0]/pump" }).click();
    await textOf(page.getByRole("region", { name: "Step" })).toMatch(
      /Pass reached_its_level .* Before as open_panel left it After/,
    );
    await page.getByRole("img", { name: "Before pump" }).waitFor();
    await expectAccessible(page);

    // The middle of the fore tank, which this step filled from 15% to 55%.
    const blueOf = (name) =>
      page.getByRole("img", { name: `${name} pump, in full size` }).evaluate(async (image) => {
        await image.decode();
        const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
        canvas.drawImage(image, 0, 0);
        return canvas.getImageData(150, 260, 1, 1).data[2];
      });
    await press(page, "After pump");
    expect(await blueOf("After")).toBe(235);
    await press(page.getByRole("dialog"), "Before");
    expect(await blueOf("Before")).toBe(72);
    await page.keyboard.press("Escape");

    await openView(page, "Alignment");
    await textOf(page.getByRole("table")).toMatch(
      /each_tank\[2\]\/pump Kept check_trim Judged again .* bridge_agrees New/,
    );
    await openView(page, "Timeline");
    await textOf(page.getByRole("option", { name: /tank.fill/ })).toContain("tank.fill WRITE");
  });
}
