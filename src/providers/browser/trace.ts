import type { Page, Request } from "playwright-core";
import type { JsonObject } from "../../log/json/value.ts";

const MAX_ENTRIES = 500;
const LOST_ANSWER = /ERR_(CONNECTION_(RESET|CLOSED|ABORTED)|EMPTY_RESPONSE|TIMED_OUT|NETWORK_CHANGED|HTTP2_|QUIC_)/;

/** What the page did during one action. It holds no bodies or headers, where Playwright's own trace holds all. */
export class Trace {
  entries: JsonObject[] = [];
  /** A navigation or a write of the page's that was sent and never answered. */
  unanswered: string | undefined;
  /** Chromium shows its error page a moment after a navigation fails, and would cut into the next action. */
  errorPageShown: Promise<unknown> | undefined;

  constructor(page: Page) {
    page.on("response", (response) => this.#add({ ...describe(response.request()), status: response.status() }));
    page.on("requestfailed", (request) => {
      const error = request.failure()?.errorText ?? "";
      this.#add({ ...describe(request), error });
      const navigates = request.isNavigationRequest() && !request.frame().parentFrame();
      if ((navigates || request.method() !== "GET") && LOST_ANSWER.test(error))
        this.unanswered = `${request.method()} ${request.url()}: ${error}`;
      if (navigates && !error.includes("ERR_ABORTED"))
        this.errorPageShown = page.waitForEvent("load", { timeout: 2000 }).catch(() => {});
    });
    page.on("console", (message) => this.#add({ console: message.type(), text: message.text() }));
    page.on("pageerror", (error) => this.#add({ pageError: error.message }));
    page.on("dialog", (dialog) => this.#add({ dialog: dialog.type(), text: dialog.message() }));
  }

  restart(): void {
    this.entries = [];
    this.unanswered = undefined;
  }

  #add(entry: JsonObject): void {
    if (this.entries.length < MAX_ENTRIES) this.entries.push({ atMs: Date.now(), ...entry });
  }
}

function describe(request: Request): JsonObject {
  return { method: request.method(), url: request.url() };
}
