import { hash } from "node:crypto";
import { z } from "@hono/zod-openapi";
import type { Engine } from "../../engine/engine.ts";
import { followRun } from "../../engine/follow.ts";
import type { TokenPart } from "../../engine/tokens.ts";
import { stringifyExact } from "../../log/json/write.ts";
import { toWire } from "../../log/value-codec.ts";
import type { Api } from "../api.ts";
import { badRequest } from "../errors.ts";
import { merge } from "../merge.ts";
import { anyJson, labels } from "../schemas.ts";
import { frame } from "../streams.ts";
import { type Chunk, MessageWriter } from "../ui-message.ts";
import { readRun } from "./runs.ts";

const message = z.looseObject({
  id: z.string(),
  role: z.enum(["system", "user", "assistant"]),
  parts: z.array(z.looseObject({ type: z.string(), text: z.string().optional() })),
});

const chat = z.strictObject({
  definition: z.string().describe("The name or hash of a loaded definition."),
  id: z.string().describe("The chat. Its runs carry it as the label `chat`."),
  messages: z.array(message).min(1),
  trigger: z.enum(["submit-message", "regenerate-message"]).optional(),
  messageId: z.string().optional(),
  input: anyJson.describe("The run's input, in place of the conversation."),
  labels: labels.optional(),
});

const returns = "text/event-stream";

/** What a run's models say: as the library's token parts, and as the AI SDK's `useChat` reads it. */
export function chatRoutes(api: Api): void {
  const { engine, streams } = api;
  const messageStream = (runId: string): Response =>
    streams.events((signal) => writeMessage(engine, runId, signal), {
      headers: { "x-vercel-ai-ui-message-stream": "v1" },
      failure: ({ error }) => frames([{ type: "error", errorText: error.message }]),
    });

  api.on(
    "GET /runs/{id}/tokens",
    {
      name: "followTokens",
      summary: "Token parts as server-sent events; Last-Event-ID carries on",
      query: z.strictObject({ cursor: z.string().optional() }),
      returns,
    },
    async ({ id, query, request }) => {
      const cursor = request.headers.get("last-event-id") || query.cursor;
      const run = engine.run(id);
      // An unknown run or a bad cursor is refused while there is still a status code to say so.
      for await (const _part of run.tokens({ cursor, follow: false })) break;
      return streams.events(async function* (signal) {
        for await (const part of run.tokens({ cursor, signal })) {
          yield frame(stringifyExact(presentPart(part)), { id: part.cursor });
        }
        yield frame(stringifyExact(await readRun(engine, id)), { event: "end" });
      });
    },
  );

  api.on(
    "GET /runs/{id}/stream",
    { name: "streamRun", summary: "A run from its start, as an AI SDK UI message stream", returns },
    async ({ id }) => messageStream((await engine.run(id).state()).id),
  );

  api.on(
    "POST /chat",
    { name: "chat", summary: "Start a run for the latest message of a useChat conversation", body: chat, returns },
    async ({ body }) => {
      const input = body.input ?? { messages: conversationOf(body.messages) };
      // A request that is sent again finds its run; only a regeneration pays for a second answer.
      const turn = JSON.stringify([body.definition, body.id, body.messages.at(-1)?.id, input]);
      const id = body.trigger === "regenerate-message" ? undefined : `chat-${hash("sha256", turn).slice(0, 32)}`;
      const run = await engine.start(body.definition, input, { id, labels: { ...body.labels, chat: body.id } });
      return messageStream(run.id);
    },
  );

  api.on(
    "GET /chat/{id}/stream",
    { name: "resumeChat", summary: "The latest run of a chat, from its start; 204 if there is none", returns },
    async ({ id }) => {
      const [latest] = (await engine.list({ labels: { chat: id }, parentId: null, limit: 1 })).runs;
      return latest ? messageStream(latest.id) : new Response(null, { status: 204 });
    },
  );
}

async function* writeMessage(engine: Engine, runId: string, signal: AbortSignal): AsyncGenerator<string> {
  const writer = new MessageWriter();
  yield frames([{ type: "start", messageId: runId, messageMetadata: { runId } }]);
  const tokens = engine.run(runId).tokens({ signal });
  for await (const item of merge(tokens, followRun(engine.kernel, runId, { signal }))) {
    const chunks = "type" in item ? writer.write(item) : "state" in item ? writer.requests(item.state) : [];
    if (chunks.length > 0) yield frames(chunks);
  }
  if (!signal.aborted) yield frames(writer.end(await readRun(engine, runId))) + frame("[DONE]");
}

function frames(chunks: Chunk[]): string {
  return chunks.map((chunk) => frame(stringifyExact(chunk))).join("");
}

function presentPart(part: TokenPart): TokenPart {
  if (part.type === "tool-call") return { ...part, input: toWire(part.input) };
  return part.type === "tool-result" ? { ...part, output: toWire(part.output) } : part;
}

/** The text of each turn. A browser does not get to speak as the system. */
function conversationOf(messages: z.output<typeof message>[]): { role: string; content: string }[] {
  const turns = messages.map(({ role, parts }) => {
    if (role === "system" || (role === "user" && parts.some(({ type }) => type === "file"))) {
      throw badRequest(
        role === "system" ? "A chat cannot have a system message." : "A chat message cannot have a file.",
        "Instructions belong to the definition. To pass anything but text, give the run's `input` yourself.",
      );
    }
    return { role, content: parts.flatMap(({ type, text }) => (type === "text" && text ? [text] : [])).join("\n\n") };
  });
  const last = turns.at(-1);
  if (last?.role === "user" && last.content !== "") return turns.filter(({ content }) => content !== "");
  throw badRequest("The chat does not end with a user's text.", "Answer a request with POST /v1/runs/{id}/resume.");
}
