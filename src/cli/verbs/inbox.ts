import type { Engine } from "../../engine/engine.ts";
import type { RunState } from "../../engine/state.ts";
import { describeMoves, describeRequest, movesFor, movesWithoutRequest } from "../next-moves.ts";
import { originsOf } from "../origins.ts";
import type { Line } from "../output.ts";
import { indented } from "../text.ts";
import { EXIT, type Verb } from "../verb.ts";

export const verb: Verb<[], object> = {
  examples: ["keelson inbox", "keelson inbox --json"],
  async run(cli) {
    const engine = await cli.read();
    const asked = (await engine.inbox()).map((item) => ({ ...item, moves: movesFor(cli, item.run, item.request) }));
    const blocked = (await blockedRuns(engine)).map((run) => ({ run, moves: movesWithoutRequest(cli, run) }));
    const origins = await originsOf(
      engine,
      asked.map(({ request }) => request),
    );
    const lines = [
      ...asked.flatMap(({ run, request, moves }) => ["", heading(run), ...describeRequest(request, moves, origins)]),
      ...blocked.flatMap(({ run, moves }) => {
        const why = [`Blocked: ${run.reason}`, run.blocked?.hint ?? []].flat().flatMap((text) => indented(text));
        return ["", heading(run), ...why, ...describeMoves(moves)];
      }),
    ];
    const [requests, stuck] = [asked, blocked].map((items) =>
      items.map(({ moves, ...item }) => ({ ...item, next: moves.map(({ command }) => command) })),
    );
    cli.output.result({ requests, blocked: stuck }, lines.length > 0 ? lines.slice(1) : ["Nothing needs a person."]);
    return EXIT.ok;
  },
};

function heading({ id, kind, name }: RunState): Line {
  return `Run ${id}: ${kind} ${name}`;
}

async function blockedRuns(engine: Engine): Promise<RunState[]> {
  const runs: RunState[] = [];
  let cursor: string | undefined;
  do {
    const page = await engine.list({ status: "blocked", limit: 1000, cursor });
    runs.push(...page.runs.filter(({ imported }) => !imported));
    cursor = page.cursor;
  } while (cursor !== undefined);
  return runs.reverse();
}
