import { Option } from "commander";
import type { LockedFlow } from "../../flow/lock.ts";
import { count } from "../text.ts";
import { repeatable } from "../verb.ts";
import { ACCESS_OPTIONS, type Access, type AccessFlags, accessOf, type FlowSetup, setUp } from "./flow-access.ts";
import type { Loaded, Loader } from "./loader.ts";

export interface FlowFlags extends AccessFlags {
  lockfile?: string;
  param?: string[];
}

const UNHANDLED_UNKNOWN = "RF3005";

export const FLOW_OPTIONS = [
  ...ACCESS_OPTIONS,
  new Option("--lockfile <file>", "flows: the lock to compile against (default: the one beside the flow, if any)"),
];

export const loader: Loader<FlowFlags> = {
  options: FLOW_OPTIONS,
  runOptions: [repeatable("--param <name=value>", "flows: a param, as JSON or else as text")],

  async load(path, { cli, flags, memory, purpose }) {
    const { readFlow, showWarnings } = await import("./flow-file.ts");
    const access = accessOf(flags, memory);
    const setup = await setUp(access);
    const { warnings, lockfile, ...locked } = await readFlow(path, { ...setup, lockfile: flags.lockfile });
    // That nothing handles unknown is advice for `check`, and would be noise on every run.
    showWarnings(
      cli,
      warnings.filter(({ code }) => purpose === "inspect" || code !== UNHANDLED_UNKNOWN),
    );
    const callees = locked.subflows.map(({ flowId }) => flowId);
    const lines = [
      ...(callees.length > 0 ? [`Calls ${count(callees.length, "flow")}: ${callees.join(", ")}`] : []),
      ...(lockfile ? [`Locked by ${lockfile}`] : []),
    ];
    const json = { lockfile: lockfile ?? null, lockfileDigest: locked.root.lockfileDigest, callees, warnings };
    return { ...(await define(locked, access, setup, flags)), report: { lines, json } };
  },

  async revive({ memory, hash, engine }, { flags }) {
    const locked = await (await import("../../flow/run/stored.ts")).storedFlow(engine, hash);
    const access = accessOf(flags, memory);
    return define(locked, access, await setUp(access), flags);
  },
};

async function define(locked: LockedFlow, access: Access, setup: FlowSetup, flags: FlowFlags): Promise<Loaded> {
  const [{ flow }, { withParams }] = await Promise.all([import("../../flow/run/flow.ts"), import("./flow-params.ts")]);
  const { settings, ...options } = setup;
  return {
    definitions: [flow(locked, options)],
    settings,
    memory: JSON.parse(JSON.stringify(access)),
    input: (given) => withParams(given, flags.param ?? [], locked.root.params),
  };
}
