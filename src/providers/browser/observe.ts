import type { ObservationPart } from "../../flow/provider.ts";
import type { Capture } from "../define/definition.ts";
import { readDom } from "./dom.ts";
import { freeze } from "./freeze.ts";
import type { Live, Tab } from "./tab.ts";

const OBSERVE_MS = 20_000;

export async function observe(tab: Tab, wants: ObservationPart[]): Promise<Capture> {
  const live = await tab.live();
  const url = live.page.url();
  // A blank or error page says nothing of the target: `absent` would pass on it.
  const showsTarget = url.startsWith("http") || url.startsWith("blob:");
  const redact = (text: string): string => tab.request.redact(text);
  const look = async (): Promise<Capture> => ({
    viewport: { ...tab.options.viewport, scaleFactor: 1 },
    tree:
      wants.includes("uiSnapshot") && showsTarget
        ? (await freeze(live.cdp, redact).catch(() => undefined))?.tree
        : undefined,
    screenshot: wants.includes("screenshot") ? await screenshot(live, redact).catch(() => undefined) : undefined,
    metadata: { url },
  });
  // DevTools calls have no deadline, and a page stuck in a script never answers them.
  let timer: NodeJS.Timeout | undefined;
  const stuck = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`The page did not answer in ${OBSERVE_MS} ms.`)), OBSERVE_MS);
  });
  return Promise.race([look(), stuck]).finally(() => clearTimeout(timer));
}

/** Elements that show a secret are painted over. When that is not certain to have worked, there is no screenshot. */
async function screenshot(live: Live, redact: (text: string) => string): Promise<Capture["screenshot"]> {
  const exposed = await pathsOfSecrets(live, redact);
  const mask = exposed.map((path) => live.page.locator(`css=${path}`));
  for (const locator of mask) {
    const isPlain = (nodes: Element[]): boolean => nodes.length === 1 && nodes[0]?.getRootNode() === document;
    if (!(await locator.evaluateAll(isPlain))) return "protectedAction";
  }
  const png = await live.page.screenshot({ type: "png", mask, maskColor: "#000", timeout: OBSERVE_MS });
  return String(await pathsOfSecrets(live, redact)) === String(exposed) ? png : "protectedAction";
}

/** The innermost elements whose text holds a secret. */
async function pathsOfSecrets({ cdp }: Live, redact: (text: string) => string): Promise<string[]> {
  const elements = await readDom(cdp);
  const holdsSecret = (text: string): boolean => redact(text) !== text;
  const inner = elements.map(() => [] as string[]);
  const paths: string[] = [];
  for (const [index, { text, attributes, parent, cssPath, tag }] of [...elements.entries()].reverse()) {
    const own = `${text} ${attributes.placeholder ?? ""} ${attributes.alt ?? ""}`;
    if (tag === "option" || !holdsSecret(own)) continue;
    inner[parent ?? -1]?.push(text);
    if (holdsSecret((inner[index] ?? []).reduce((rest, part) => rest.replace(part, " "), own))) paths.push(cssPath);
  }
  return paths;
}
