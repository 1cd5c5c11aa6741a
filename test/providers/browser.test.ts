import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { mayHaveApplied } from "../../src/flow/provider.ts";
import { checkState, select } from "../../src/flow/verify/select.ts";
import { browser } from "../../src/providers/browser/browser.ts";
import { chromiumPath } from "../support/chromium.ts";
import { shareChromium } from "./one-chromium.ts";
import { listen, openSession, SECRET, serve, session, unmet } from "./support.ts";

const READ = { effect: "readonly" };
const confined = (settings = {}) =>
  browser({ allowHosts: ["127.0.0.1"], viewport: { width: 400, height: 480 }, ...settings });
const html = (response, body, headers = {}) =>
  response.writeHead(200, { "content-type": "text/html; charset=utf-8", ...headers }).end(`<!doctype html>${body}`);

it("says how to get Chromium when there is none", async () => {
  await expect(openSession(browser({ executablePath: "./no-such-browser" }))).rejects.toMatchObject({
    code: "chromium_not_found",
    hint: expect.stringContaining("KEELSON_CHROMIUM"),
  });
});

describe.skipIf(!chromiumPath)("the browser provider", () => {
  shareChromium();
  let server;
  let tab;
  let page = "";
  beforeAll(async () => {
    server = await listen(({ url }, response) => {
      if (url === "/drop") response.destroy();
      else if (url.startsWith("/to/")) response.writeHead(302, { location: decodeURIComponent(url.slice(4)) }).end();
      else html(response, url === "/" ? page : "<h1>Next</h1>");
    });
    tab = await openSession(confined({ wait: 300 }));
  });
  afterAll(async () => {
    await tab.session.end("shutdown");
    await server.close();
  });

  const treeOf = async (outcome) => JSON.parse(await tab.evidence(outcome.result.after.uiSnapshot.evidence));
  const only = (tree, selector) => {
    const { matches } = select(tree, selector);
    expect(matches).toHaveLength(1);
    return matches[0];
  };
  function show(body) {
    page = body;
    server.requests.length = 0;
    return tab.call("web.navigate", { url: server.url }, READ);
  }
  const posts = () => server.requests.filter(({ method }) => method === "POST");

  it("freezes roles, names, drawn text and live state, and answers css from them", async () => {
    const tree = await treeOf(
      await show(`<style>li::before { content: "-" }</style><h1>Hello,\n <b>wor</b>ld<span hidden>!</span></h1>
        <label>Mail <input id=mail value=a@b></label><input type=password id=pw value=pw><input type=checkbox id=box>
        <ul><li>one</li><li class=x data-testid=two>two</li></ul><p id=ghost style="visibility:hidden">boo</p>
        <fieldset disabled><button>Go</button></fieldset><div style="display:contents" id=bare><i>in</i></div>
        <details><summary>More</summary><p id=folded>folded</p></details><div style="display:none"><p id=deep>x</p></div>
        <select id=size><option>S<option value=m selected>Medium</select><p id=host></p>
        <script>box.checked = true; host.attachShadow({ mode: "open" }).innerHTML = "<button>Shadow</button>"</script>`),
    );
    expect(only(tree, { role: "heading" })).toMatchObject({
      name: "Hello, world",
      text: "Hello, world",
      visible: true,
    });
    expect(only(tree, { role: "textbox", name: "Mail" })).toMatchObject({
      identifier: "mail",
      value: "a@b",
      text: "a@b",
    });
    expect(only(tree, { identifier: "pw" })).toMatchObject({
      value: "[REDACTED]",
      attributes: { value: "[REDACTED]" },
    });
    expect(only(tree, { css: "ul > li.x:nth-child(2)", identifier: "two" }).text).toBe("two");
    expect(only(tree, { css: "ul" }).text).toBe("one two");
    expect(only(tree, { css: "input:checked" }).identifier).toBe("box");
    expect(only(tree, { role: "button", name: "Go" }).enabled).toBe(false);
    expect(only(tree, { css: "#size" })).toMatchObject({ value: "m", text: "Medium" });
    expect(only(tree, { role: "button", name: "Shadow" }).visible).toBe(true);
    expect(only(tree, { css: "#bare" }).visible).toBe(true);
    for (const css of ["#ghost", "#folded", "#deep", "script"])
      expect(only(tree, { css }), css).toMatchObject({ visible: false, text: "" });
  });

  it("fills, selects, clears, presses and clicks, by css, tree and coordinates", async () => {
    await show(`<form method=post action=/next><label>Name <input name=a></label><input name=b value=old>
      <select name=c><option>S<option value=m>Medium</select></form>`);
    await tab.output("element.fill", { element: { role: "textbox", name: "Name" }, value: 7 });
    await tab.output("element.clear", { element: { css: "[name=b]" } });
    await tab.output("element.select", { element: { role: "combobox" }, value: "Medium" });
    expect(
      (await tab.output("dom.query", { element: { css: "input, select" } }, READ)).elements.map(({ value }) => value),
    ).toEqual(["7", "", "m"]);

    await show("<form method=post action=/next><input name=a value=1></form>");
    expect((await tab.output("element.press", { element: { css: "input" }, key: "Enter" })).url).toBe(
      `${server.url}/next`,
    );

    const form = `<form method=post action=/next><button style="position:fixed;left:300px;top:400px;width:50px;height:50px">Buy</button></form>`;
    await show(form);
    const renamed = await tab.call(
      "element.click",
      { element: { css: "#renamed", text: "buy" } },
      { channel: "uiTree" },
    );
    expect(only(await treeOf(renamed), { role: "heading" }).text).toBe("Next");
    expect(await tab.evidence(renamed.result.evidence[0])).toContain('"method":"POST"');
    expect(posts()).toHaveLength(1);
    await show(form);
    const { result } = await tab.call("pointer.click", { x: 320, y: 420 }, { channel: "coordinate" });
    expect(result).toMatchObject({ execution: { mode: "coordinateFallback" }, output: { url: `${server.url}/next` } });
  });

  it("keeps the screenshot of a page that is too large for a tree", async () => {
    const { after } = (await show(`<h1>Big</h1><div hidden>${"<i></i>".repeat(20_000)}</div>`)).result;
    expect([after.screenshot?.mediaType, after.uiSnapshot]).toEqual(["image/png", undefined]);
  });

  it("waits for an element that comes late", async () => {
    await show(`<button onclick="setTimeout(() => this.outerHTML = '<p role=status>Saved</p>', 400)">Save</button>`);
    await tab.output("element.click", { element: { text: "Save" } });
    expect(
      await tab.output("element.waitFor", { element: { role: "status" } }, { ...READ, actionTimeoutMs: 30_000 }),
    ).toMatchObject({ matched: true });
  });

  it.each([
    ["<p>", "no element matches"],
    ["<button>A</button><button>B</button>", "2 elements match"],
    ["<button disabled>A</button>", "disabled"],
    ['<button>A</button><div style="position:fixed;inset:0"></div>', "covered"],
  ])("fails for certain, having clicked nothing, on %s", async (body, why) => {
    await show(`<form method=post>${body}</form>`);
    const request = tab.requestFor("element.click", { element: { css: "button" } });
    const outcome = await tab.send(request);
    expect(outcome).toMatchObject({
      outcome: "failed",
      error: { retryable: false, message: expect.stringContaining(why) },
    });
    expect(mayHaveApplied(outcome)).toBe(false);
    expect(await tab.fate(request)).toEqual({ fate: "neverDispatched" });
    expect(posts()).toEqual([]);
  });

  it("sends a form once and leaves the click in doubt when the connection drops, with no tree of the error page", async () => {
    await show("<form method=post action=/drop><button>Buy</button></form>");
    await expect(tab.call("element.click", { element: { css: "button" } })).rejects.toMatchObject({ name: "InDoubt" });
    expect(posts()).toHaveLength(1);
    expect(await tab.session.observe({ wants: ["uiSnapshot"] })).toMatchObject({
      uiSnapshotOmission: "driverUnsupported",
    });
  });

  it("reaches no host outside its list, by redirect or from the page", async () => {
    const unlisted = `http://localhost:${server.host.split(":")[1]}/unlisted`;
    await show(`<img src="${unlisted}">`);
    for (const url of [unlisted, `${server.url}/to/${encodeURIComponent(unlisted)}`])
      expect((await tab.call("web.navigate", { url }, READ)).error.message).toContain("--allow-host localhost:");
    expect(server.requests.filter(({ url }) => url === "/unlisted")).toEqual([]);
    expect((await tab.call("web.navigate", { url: import.meta.url }, READ)).error.code).toBe("bind_arguments_invalid");
  });

  it("paints over a secret, so that the screenshot is the same whatever was typed", async () => {
    const shots = [];
    for (const value of [SECRET, `${SECRET}!`, "harmless"]) {
      await show("<input style='outline:none' oninput='out.textContent = this.value'><p id=out>.</p>");
      const { result } = await tab.call("element.fill", { element: { css: "input" }, value });
      expect(await tab.evidence(result.after.uiSnapshot.evidence)).not.toContain(SECRET);
      shots.push(result.after.screenshot.sha256);
    }
    expect(shots[1]).toBe(shots[0]);
    expect(shots[2]).not.toBe(shots[0]);
  });

  it("restores cookies and the URL in the next segment, and forgets them when the run completes", async () => {
    const site = await serve(({ url, headers }, response) =>
      html(
        response,
        `<h1>${headers.cookie}</h1>`,
        url === "/in" ? { "set-cookie": ["sid=42; HttpOnly", `pw=${SECRET}`] } : {},
      ),
    );
    const first = await session(confined());
    await first.output("web.navigate", { url: `${site.url}/in` });
    await first.output("web.navigate", { url: `${site.url}/cart` });
    await first.session.end("shutdown");
    expect(JSON.stringify(await first.request.memory.get("page"))).not.toContain(SECRET);

    const next = await session(confined(), first.request);
    const { uiSnapshot, metadata } = await next.session.observe({ wants: ["uiSnapshot"] });
    expect(metadata.url).toBe(`${site.url}/cart`);
    const tree = JSON.parse(await next.evidence(uiSnapshot.evidence));
    expect(checkState(select(tree, { role: "heading", name: "sid=42" }), "visible").holds).toBe(true);
    await next.session.end("completed");
    expect(await first.request.memory.get("page")).toBeUndefined();
  });

  it("passes the conformance suite", { timeout: 240_000 }, async () => {
    const site = await serve(
      ({ url }, response) =>
        url === "/hang" || html(response, "<input><form method=post action=/buy><button>Buy</button></form>"),
    );
    const samples = {
      setup: { action: "web.navigate", args: { url: site.url } },
      read: { action: "dom.query", args: { element: { role: "button" } } },
      write: {
        action: "element.click",
        args: { element: { role: "button" } },
        count: () => site.requests.filter(({ method }) => method === "POST").length,
      },
      hang: { action: "web.navigate", args: { url: `${site.url}/hang` } },
      echo: (value) => ({ action: "element.fill", args: { element: { css: "input" }, value } }),
    };
    expect(await unmet(confined(), samples)).toEqual([]);
  });
});
