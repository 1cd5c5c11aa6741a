import { z } from "@hono/zod-openapi";
import type { PreviewOptions } from "../../engine/continue.ts";
import type { Run as Handle } from "../../engine/handle.ts";
import type { Definition } from "../../kernel/definition.ts";
import { checkName } from "../../kernel/new-run.ts";
import type { Resolution } from "../../workflow/doubt.ts";
import type { Api, Call } from "../api.ts";
import { badRequest } from "../errors.ts";
import { anyJson, ForkSchema, PreviewSchema, RunSchema } from "../schemas.ts";
import type { ForkResponse } from "../wire.ts";
import { newRunId, readRun } from "./runs.ts";

const request = z.string().describe("The id of one of the run's `requests`.");
const actor = z.string().optional().describe("Who acts. A name that the credentials give takes its place.");
const reason = z.string().optional();
const definition = z.string().optional().describe("The name or hash of a loaded definition to go on with.");

const continuation = z.strictObject({
  definition,
  stop_at: z.string().optional(),
  stop_after: z.string().optional(),
  allow_mutating_reexec: z.array(z.string()).optional(),
  force_reexecute: z.array(z.string()).optional(),
});

const fork = z.strictObject({
  from_node: z.string().optional(),
  position: z.int().min(0).optional(),
  acknowledge_writes: z.union([z.array(z.int().min(0)), z.literal("all")]).optional(),
  dry_run: z.boolean().optional(),
  run_id: newRunId.optional(),
  definition,
});

/** Moving a run on. */
export function steeringRoutes(api: Api): void {
  const { engine } = api;
  const loaded = (name: string | undefined): Definition | undefined =>
    name === undefined ? undefined : engine.definition(name);
  const choices = (body: z.output<typeof continuation>): PreviewOptions => ({
    definition: loaded(body.definition),
    stopAt: body.stop_at,
    stopAfter: body.stop_after,
    allowMutatingReexec: body.allow_mutating_reexec,
    forceReexecute: body.force_reexecute,
  });

  /** Each answers with the state that the run has once the action is stored. */
  function action<Body extends z.ZodObject>(
    verb: string,
    summary: string,
    body: Body,
    act: (run: Handle, call: Call<unknown, z.output<Body>>) => Promise<unknown>,
  ): void {
    api.on(`POST /runs/{id}/${verb}`, { name: `${verb}Run`, summary, body, returns: RunSchema }, async (call) => {
      await act(engine.run(call.id), call);
      return readRun(engine, call.id);
    });
  }

  action(
    "resume",
    "Answer a question, an approval or a budget",
    z.strictObject({ request, input: anyJson, actor }),
    (run, call) => {
      if ("input" in call.body) return run.resume(call.body.request, call.body.input, { actor: actorOf(call) });
      throw badRequest("The body has no answer.", "Put the answer in `input`.");
    },
  );

  action(
    "resolve",
    "Settle a write in doubt",
    z.strictObject({ request, output: anyJson, error: anyJson, retry: z.literal(true).optional(), actor }),
    (run, call) => {
      const { request, actor: _actor, ...resolution } = call.body;
      if (Object.keys(resolution).length === 1) {
        return run.resolve(request, resolution as Resolution, { actor: actorOf(call) });
      }
      throw badRequest("The body must say one thing of the write.", 'Give one of `output`, `error` and "retry": true.');
    },
  );

  action(
    "signal",
    "Send a signal; a key makes a repeat harmless",
    z.strictObject({ name: z.string(), value: anyJson, key: z.string().optional() }),
    (run, { body }) => run.signal(body.name, body.value, { key: body.key }),
  );

  action("cancel", "Cancel a run and its children", z.strictObject({ reason, actor }), (run, call) =>
    run.cancel({ reason: call.body.reason, actor: actorOf(call) }),
  );

  action("abandon", "End a run where it stands", z.strictObject({ reason }), (run, { body }) => run.abandon(body));

  action("stop", "Pause a flow before its next step", z.strictObject({}), (run) => run.stop());

  action("continue", "Carry on a blocked run, or move a run to an edited definition", continuation, (run, { body }) =>
    run.continue(choices(body)),
  );

  api.on(
    "POST /runs/{id}/preview",
    { name: "previewRun", summary: "What continue would do", body: continuation, returns: PreviewSchema },
    ({ id, body }) => engine.run(id).preview(choices(body)),
  );

  api.on(
    "POST /runs/{id}/fork",
    { name: "forkRun", summary: "Start a run from a part of this one's log", body: fork, returns: ForkSchema },
    async ({ id, body }): Promise<ForkResponse> => {
      const result = await engine.run(id).fork({
        node: body.from_node,
        position: body.position,
        acknowledgeWrites: body.acknowledge_writes,
        dryRun: body.dry_run,
        id: body.run_id,
        definition: loaded(body.definition),
      });
      return result.runId === undefined ? result : { ...result, run: await readRun(engine, result.runId) };
    },
  );
}

function actorOf({ caller, body }: Call<unknown, { actor?: string }>): string {
  if (caller !== undefined) return caller;
  if (body.actor !== undefined) checkName("the name of an actor", body.actor);
  return body.actor ?? "http";
}
