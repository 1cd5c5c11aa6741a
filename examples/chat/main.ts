// One run holds a whole conversation. Each turn is served by a new engine, and the reader resumes from its cursor.
import assert from "node:assert/strict";
import { type ModelMessage, streamText } from "ai";
import { open, workflow } from "keelson";
import { memoryStore, scriptedModel } from "keelson/testing";

const model = scriptedModel(({ turn, input }) => `That makes ${turn + 1}. You said: ${input}`);

const chat = workflow({
  name: "chat",
  async run(ctx) {
    const messages: ModelMessage[] = [];
    for (;;) {
      // While it waits, the run is only a row in the store.
      const content = await ctx.signal<string>("message");
      if (content === "bye") return messages.length;
      messages.push({ role: "user", content });
      // streamText reports failures, a cancel among them, as parts of the stream.
      const reply = streamText({ model: ctx.model(model), messages });
      for await (const part of reply.stream) if (part.type === "error") throw part.error;
      messages.push(...(await reply.responseMessages));
    }
  },
});

const store = await memoryStore();
const answers: string[] = [];
let cursor: string | undefined;

for (const message of ["Hello", "Is the harbour open?", "Thanks"]) {
  const engine = await open({ store, definitions: [chat] });
  const run = await engine.start(chat, undefined, { id: "chat-1" });
  await run.signal("message", message);
  let answer = "";
  for await (const part of run.tokens({ cursor })) {
    cursor = part.cursor;
    if (part.type === "text") answer += part.delta;
    if (part.type === "drop") answer = "";
    if (part.type === "finish") break;
  }
  console.log(`you: ${message}\nbot: ${answer}`);
  answers.push(answer);
  await engine.close();
}

const engine = await open({ store, definitions: [chat] });
await engine.run("chat-1").signal("message", "bye");
assert.equal(await engine.run("chat-1").result(), 6);
assert.equal(answers[2], "That makes 3. You said: Thanks");
await engine.close();
