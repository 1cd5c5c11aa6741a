import { z } from "zod";
import type { Provider } from "../../../flow/provider.ts";
import { provider } from "../../../providers/define/provider.ts";
import type { SampleClock } from "./clock.ts";
import { Picture } from "./picture.ts";

const Tank = z.enum(["fore", "mid", "aft"]);
const Fill = z.object({ tank: Tank, percent: z.number().int().min(0).max(100) });

type Levels = Record<z.infer<typeof Tank>, number>;

const VIEWPORT = { width: 800, height: 450, scaleFactor: 1 };
const COLOURS = {
  screen: [16, 27, 43],
  tank: [31, 48, 72],
  water: [66, 153, 235],
  text: [222, 232, 245],
  good: [84, 214, 148],
  warning: [245, 183, 78],
} as const;

/** A ship's ballast panel, simulated: one for each run. */
export function ballastPanel(clock: SampleClock): Provider {
  const ships = new Map<string | undefined, Levels>();
  return provider({
    name: "panel",
    open({ runId }): Levels {
      const levels = ships.get(runId) ?? { fore: 15, mid: 30, aft: 90 };
      ships.set(runId, levels);
      return levels;
    },
    actions: {
      "panel.open": { execute: () => clock.take(450, null) },
      "tank.fill": {
        mutates: true,
        inputSchema: Fill,
        outputSchema: z.object({ percent: z.number() }),
        execute(args, { target: levels }) {
          const { tank, percent } = Fill.parse(args);
          const pumpingMs = 40 * Math.abs(levels[tank] - percent);
          levels[tank] = percent;
          return clock.take(pumpingMs, { percent });
        },
      },
    },
    observe: (levels) => ({
      viewport: VIEWPORT,
      screenshot: drawPanel(levels),
      tree: {
        context: { contextKind: "native" },
        nodes: [
          { role: "heading", text: "Ballast", visible: true },
          { role: "status", text: trimOf(levels), visible: true },
        ],
      },
    }),
  });
}

function trimOf({ fore, aft }: Levels): string {
  return fore === aft ? "Even keel" : "Out of trim";
}

function drawPanel(levels: Levels): Uint8Array {
  const picture = new Picture(VIEWPORT.width, VIEWPORT.height);
  const trim = trimOf(levels).toUpperCase();
  picture.box(0, 0, VIEWPORT.width, VIEWPORT.height, COLOURS.screen);
  picture.text(50, 36, 6, "BALLAST", COLOURS.text);
  picture.text(756 - 24 * trim.length, 36, 6, trim, levels.fore === levels.aft ? COLOURS.good : COLOURS.warning);
  for (const [place, [tank, percent]] of Object.entries(levels).entries()) {
    const [x, depth] = [50 + 245 * place, Math.round(2.7 * percent)];
    picture.box(x, 100, 210, 270, COLOURS.tank);
    picture.box(x, 370 - depth, 210, depth, COLOURS.water);
    picture.text(x, 390, 5, `${tank.toUpperCase()} ${percent}%`, COLOURS.text);
  }
  return picture.png();
}
