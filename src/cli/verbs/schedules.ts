import { showTime, table } from "../text.ts";
import { EXIT, type Verb } from "../verb.ts";

const NONE =
  "No schedules. A module declares them by exporting `schedules`, and `keelson worker` or `serve` runs them.";

export const verb: Verb<[], object> = {
  examples: ["keelson schedules"],
  async run(cli) {
    const schedules = await (await cli.read()).schedules();
    const rows = schedules.map(({ name, cron, timezone, definition, nextAtMs, lastRunId = "" }) => {
      return [name, cron, timezone, definition, nextAtMs === undefined ? "never" : showTime(nextAtMs), lastRunId];
    });
    const heading = ["NAME", "CRON", "TIME ZONE", "STARTS", "NEXT", "LAST RUN"];
    cli.output.result({ schedules }, rows.length > 0 ? table([heading, ...rows]) : [NONE]);
    return EXIT.ok;
  },
};
