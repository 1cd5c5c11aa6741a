import { Option } from "commander";
import { describeDrift } from "../../tools/lock.ts";
import type { Cli } from "../cli.ts";
import { fileKind } from "../load/files.ts";
import { ACCESS_OPTIONS, type AccessFlags, accessOf, setUp } from "../load/flow-access.ts";
import { count } from "../text.ts";
import { EXIT, usageError, type Verb } from "../verb.ts";
import { writeOut } from "../write-out.ts";

type Flags = AccessFlags & { out?: string };

export const verb: Verb<[string], Flags> = {
  arguments: { "<file>": "a flow file or an agent file" },
  options: [new Option("--out <file>", "flows: where to write the lock (default: beside the flow)"), ...ACCESS_OPTIONS],
  examples: [
    "keelson lock shop.flow.yaml",
    "keelson lock notify.flow.yaml --provider ./mail.ts",
    "keelson lock agent.toml",
  ],

  async run(cli, [path], flags) {
    const kind = await fileKind(path);
    if (kind === "flow") await lockFlow(cli, path, flags);
    else if (kind === "agent") await lockAgent(cli, path, flags);
    else {
      throw usageError(
        `${path} is a ${kind}, and only flows and agent files have locks.`,
        "In code, save the `capabilities` of mcp() and pass them back as `lock`.",
      );
    }
    return EXIT.ok;
  },
};

async function lockFlow(cli: Cli, path: string, flags: Flags): Promise<void> {
  const [{ compileFlow }, { driftBetween }, { formatLockfiles, lockfilePathOf, readLockfiles }, { readIr }] =
    await Promise.all([
      import("../../flow/compile/compile.ts"),
      import("../../flow/lock.ts"),
      import("../../flow/lock-file.ts"),
      import("../load/flow-file.ts"),
    ]);
  if (await readIr(path))
    throw usageError(`${path} is compiled already.`, "Lock its flow file, then compile that again.");
  const { out = lockfilePathOf(path) } = flags;
  const { lockfiles: live } = await compileFlow(path, await setUp(accessOf(flags)));
  const earlier = await readLockfiles(out).catch(() => []);
  // A lock that still holds keeps its date, so that locking again leaves nothing to commit.
  const lockfiles = live.map((lock) => earlier.find(({ digest }) => digest === lock.digest) ?? lock);
  await writeOut(out, formatLockfiles(lockfiles));
  const providers = lockfiles.map((lock) => {
    const before = earlier.find(({ provider }) => provider.name === lock.provider.name);
    const changes = before ? driftBetween(before, lock) : [];
    return { name: lock.provider.name, actions: lock.device.actions.length, digest: lock.digest, changes };
  });
  const lines = providers.flatMap(({ name, actions, changes }) => [
    `  ${name}: ${count(actions, "action")}`,
    ...changes.map((change) => `    ${describeDrift(change)}`),
  ]);
  cli.output.result({ path: out, providers }, [`Wrote ${out}. Commit it with the flow.`, ...lines]);
}

async function lockAgent(cli: Cli, path: string, { out }: Flags): Promise<void> {
  if (out !== undefined) throw usageError("An agent's lock is read from beside its file.", "Leave out --out.");
  const locked = await (await import("../../agent/file/load.ts")).lockAgentFile(path);
  cli.output.result(locked, [`Wrote ${locked.path}: ${count(locked.tools, "MCP tool")}. Commit it with the agent.`]);
}
