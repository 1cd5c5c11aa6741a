import { isPostgresUrl } from "../../engine/open.ts";
import { EXIT, type Verb } from "../verb.ts";

export const verb: Verb = {
  examples: ["keelson migrate --store postgres://owner@db/app"],
  async run(cli) {
    if (!isPostgresUrl(cli.store)) {
      // Opening a SQLite file is what upgrades it.
      await cli.open({ recover: false });
      cli.output.result({ store: cli.storeName }, [`${cli.storeName} is up to date.`]);
      return EXIT.ok;
    }
    const { migratePostgresStore } = await import("../../store/postgres/index.ts");
    const { from, to } = await migratePostgresStore(cli.store);
    const change = from === 0 ? "has been created" : `has gone from format ${from} to ${to}`;
    cli.output.result({ store: cli.storeName, from, to }, [
      `${cli.storeName} ${from === to ? "is up to date" : change}.`,
    ]);
    return EXIT.ok;
  },
};
