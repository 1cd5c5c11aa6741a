import { Option } from "commander";
import { count } from "../text.ts";
import { duration, EXIT, type Verb } from "../verb.ts";

export const verb: Verb<[], { olderThan: number; expireKeysAfter?: number; dryRun?: boolean }> = {
  options: [
    duration("--older-than <duration>", "runs that ended longer ago than this, such as 30d").makeOptionMandatory(),
    duration("--expire-keys-after <duration>", "free idempotency keys that were used longer ago (default: never)"),
    new Option("--dry-run", "list what would be deleted, and delete nothing"),
  ],
  examples: ["keelson prune --older-than 30d --dry-run", "keelson prune --older-than 30d --expire-keys-after 365d"],
  async run(cli, _args, { olderThan, expireKeysAfter, dryRun }) {
    const pruning = await (await cli.read()).prune({ olderThan, expireKeysAfter, dryRun });
    const { runs, kept, blobs = 0 } = pruning;
    cli.output.result({ dryRun: dryRun === true, ...pruning }, [
      ...(dryRun ? runs : []),
      ...kept.map(({ runId, reason }) => `Kept ${runId}: ${reason}.`),
      dryRun
        ? `Would delete ${count(runs.length, "run")}.`
        : `Deleted ${count(runs.length, "run")} and ${count(blobs, "blob")}.`,
    ]);
    return EXIT.ok;
  },
};
