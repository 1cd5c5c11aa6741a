import { isDeepStrictEqual } from "node:util";
import type { Preview } from "../kernel/preview.ts";
import type { RunView } from "../kernel/run-view.ts";
import type { AgentEvent } from "../log/agent/events.ts";
import { assert } from "../log/errors.ts";
import type { Runtime } from "../workflow/runtime.ts";
import { mark } from "../workflow/values.ts";
import { type AgentSpec, readSpec } from "./spec.ts";

/** The specs that one run of an agent has been under, and the one that it is to go on under. */
export class Adoption {
  readonly first: AgentSpec;
  private readonly specs: ReadonlyMap<string, AgentSpec>;
  private readonly latest: string;
  private readonly wanted: string;
  private readonly loaded: string;
  private current: string;

  /** A run's row names the definition that was last given for it, so an edit outlasts the process that made it. */
  static async of(run: RunView<AgentEvent>, own: { hash: string; spec: AgentSpec }): Promise<Adoption> {
    const logged = run.history.flatMap(({ event: { kind, payload } }) =>
      kind === "RunStarted" || kind === "DefinitionAdopted" ? [payload.agent_def_hash] : [],
    );
    const wanted = run.segment.edited ? own.hash : run.row.definition;
    const specs = new Map([[own.hash, own.spec]]);
    for (const hash of [...logged, wanted]) if (!specs.has(hash)) specs.set(hash, await readSpec(run, hash));
    return new Adoption(specs, logged, wanted, own.hash);
  }

  private constructor(specs: Map<string, AgentSpec>, logged: string[], wanted: string, loaded: string) {
    this.specs = specs;
    this.current = String(logged[0]);
    this.latest = String(logged.at(-1));
    this.wanted = wanted;
    this.loaded = loaded;
    this.first = this.spec(this.current);
  }

  /** The spec that the run takes up at this point, if it takes up any. */
  next(runtime: Runtime): AgentSpec | undefined {
    const recorded = runtime.peek();
    if (recorded ? recorded.kind !== "DefinitionAdopted" : this.current === this.wanted) return undefined;
    this.current = recorded?.kind === "DefinitionAdopted" ? recorded.payload.agent_def_hash : this.wanted;
    mark(runtime, { kind: "DefinitionAdopted", payload: { agent_def_hash: this.current } });
    return this.spec(this.current);
  }

  /** Adds to a preview what becomes of the difference between the recorded definition and the loaded one. */
  explain(preview: Preview): Preview {
    const adopts = this.wanted !== this.latest;
    const to = adopts ? this.wanted : this.loaded;
    if (preview.outcome !== "compatible" || to === this.latest) return preview;
    const changes = differences(this.spec(this.latest), this.spec(to));
    const reason = changes.join(", ");
    const news = adopts
      ? `it adopts the new definition from its next turn (${reason})`
      : `it carries on under its recorded definition, not the loaded one (${reason})`;
    return {
      ...preview,
      summary: `Everything recorded is kept, and ${news}.`,
      steps: adopts ? [...preview.steps, { place: "next turn", fate: "new", reason }] : preview.steps,
      resumeAt: preview.resumeAt?.startsWith("DefinitionAdopted") ? "the next turn" : preview.resumeAt,
      details: { adopts, from: this.latest, to, changes },
    };
  }

  private spec(hash: string): AgentSpec {
    const spec = this.specs.get(hash);
    assert(spec, `the spec ${hash} was not loaded`);
    return spec;
  }
}

const PARTS = [
  ["model", "model"],
  ["system_prompt", "instructions"],
  ["budgets", "budget"],
  ["pricing", "pricing"],
  ["output_schema", "output schema"],
] as const;

function differences(before: AgentSpec, after: AgentSpec): string[] {
  const changed = PARTS.filter(([key]) => !isDeepStrictEqual(before[key], after[key]));
  const tools = [...new Set([...before.tools, ...after.tools].map(({ name }) => name))].flatMap((name) => {
    const [was, is] = [before, after].map((spec) => spec.tools.find((tool) => tool.name === name));
    return isDeepStrictEqual(was, is) ? [] : [`tool ${name} ${was ? (is ? "changed" : "removed") : "added"}`];
  });
  return [...changed.map(([, words]) => `${words} changed`), ...tools];
}
