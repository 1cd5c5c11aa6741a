import type { BrowserContext, CDPSession, Cookie, Page } from "playwright-core";
import type { SessionEnd, SessionRequest } from "../../flow/provider.ts";
import { KeelsonError } from "../../log/errors.ts";
import type { ProviderHealth } from "../../log/flow/events.ts";
import type { JsonObject } from "../../log/json/value.ts";
import { allowedUrl } from "../hosts.ts";
import { type Launched, type LaunchOptions, launch } from "./launch.ts";
import { Trace } from "./trace.ts";

interface TabOptions extends LaunchOptions {
  dialogs: "accept" | "dismiss";
  waitMs: number;
}

export interface Live {
  context: BrowserContext;
  page: Page;
  cdp: CDPSession;
  trace: Trace;
}

type Saved = { url?: string; cookies: JsonObject[] };
const SAVED = "page";

/** The one page of a session. Chromium starts when it is first needed, with the cookies and URL of the last segment. */
export class Tab {
  readonly options: TabOptions;
  readonly request: SessionRequest;
  /** Rises with each navigation. */
  documentEpoch = 0;
  #launched: Promise<Launched> | undefined;
  #live: Promise<Live> | undefined;
  #lost: KeelsonError | undefined;
  #saved: Saved | undefined;

  constructor(options: TabOptions, request: SessionRequest) {
    this.options = options;
    this.request = request;
  }

  /** A caller that is about to navigate has no use for the old URL. */
  async live({ restoreUrl = true } = {}): Promise<Live> {
    if (this.#lost) throw this.#lost;
    this.#live ??= this.#start(restoreUrl).catch((cause: unknown) => {
      this.#lost = new KeelsonError("transport_lost", { message: "The browser could not be opened", cause });
      throw this.#lost;
    });
    return this.#live;
  }

  /** Why the browser or its page is gone, if it is. */
  get lost(): KeelsonError | undefined {
    return this.#lost;
  }

  /** Notes the cookies and URL for the next segment. Whatever holds a secret is left out. */
  async save({ context, page }: Live): Promise<void> {
    const isClean = (value: JsonObject | string): boolean =>
      JSON.stringify(this.request.redact(value)) === JSON.stringify(value);
    const cookies = (await context.cookies()).map((cookie) => ({ ...cookie })).filter(isClean);
    const url = page.url().startsWith("http") && isClean(page.url()) ? page.url() : undefined;
    const saved = { ...(url && { url }), cookies };
    if (JSON.stringify(saved) === JSON.stringify(this.#saved)) return;
    await this.request.memory.set(SAVED, saved);
    this.#saved = saved;
  }

  health(): ProviderHealth {
    return this.#lost ? { ok: false, degraded: this.#lost.message } : { ok: true };
  }

  async close(outcome: SessionEnd): Promise<void> {
    await (await this.#launched?.catch(() => undefined))?.close();
    if (outcome === "completed" || outcome === "cancelled") await this.request.memory.delete(SAVED);
  }

  async #start(restoreUrl: boolean): Promise<Live> {
    this.#launched = launch(this.options);
    const { context } = await this.#launched;
    context.on("close", () => {
      this.#lost = new KeelsonError("transport_lost", { message: "The browser is gone." });
    });
    const page = await context.newPage();
    this.#watch(page);
    this.#saved = (await this.request.memory.get(SAVED)) as Saved | undefined;
    const { cookies = [], url } = this.#saved ?? {};
    await context.addCookies(cookies as unknown as Cookie[]);
    if (restoreUrl && url !== undefined) await page.goto(allowedUrl(url, this.options.hosts).href);
    return { context, page, cdp: await context.newCDPSession(page), trace: new Trace(page) };
  }

  #watch(page: Page): void {
    const lose = (message: string) => (): void => {
      this.#lost ??= new KeelsonError("session_degraded", { message });
    };
    page.on("crash", lose("The page crashed."));
    page.on("close", lose("The page was closed."));
    page.on("dialog", (dialog) => void dialog[this.options.dialogs]().catch(() => {}));
    page.on("framenavigated", (frame) => {
      if (frame === page.mainFrame()) this.documentEpoch++;
    });
  }
}
