import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { createAnthropic } from "@ai-sdk/anthropic";
import { onTestFinished } from "vitest";

/**
 * The real Anthropic client on a loopback server that a test scripts byte by byte. Like the real API, it refuses a
 * conversation in which a tool_use has anything but one result in the next message.
 */
export async function anthropicWire(answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await json(request);
    requests.push(body);
    const refuse = (status, message, headers = {}) =>
      response.writeHead(status, headers).end(JSON.stringify({ type: "error", error: { type: "error", message } }));
    if (hasOrphan(body.messages)) return refuse(400, "tool_use ids were found without tool_result blocks");
    const send = (event) => response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    const reply = (content) => {
      const stop_reason = content.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn";
      const usage = { input_tokens: 10, output_tokens: 5, cache_read_input_tokens: 1000 };
      const message = { type: "message", id: "msg_1", role: "assistant", model: body.model, usage };
      if (!body.stream) return response.end(JSON.stringify({ ...message, content, stop_reason }));
      send({ type: "message_start", message: { ...message, content: [] } });
      for (const [index, block] of content.entries()) {
        const [content_block, ...deltas] = streamed(block);
        send({ type: "content_block_start", index, content_block });
        for (const delta of deltas) send({ type: "content_block_delta", index, delta });
        send({ type: "content_block_stop", index });
      }
      send({ type: "message_delta", delta: { stop_reason }, usage });
      send({ type: "message_stop" });
      response.end();
    };
    const turn = body.messages.filter(({ role }) => role === "assistant").length;
    answer({ body, turn, count: requests.length, reply, refuse, response });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const baseURL = `http://127.0.0.1:${server.address().port}/v1`;
  return { requests, baseURL, model: createAnthropic({ baseURL, apiKey: "test" })("claude-sonnet-4-5") };
}

function streamed(block) {
  const { type, text, thinking, signature, input } = block;
  if (type === "text")
    return [
      { ...block, text: "" },
      { type: "text_delta", text },
    ];
  if (type === "tool_use")
    return [
      { ...block, input: {} },
      { type: "input_json_delta", partial_json: JSON.stringify(input) },
    ];
  if (type !== "thinking") return [block];
  return [
    { type, thinking: "" },
    { type: "thinking_delta", thinking },
    { type: "signature_delta", signature },
  ];
}

function hasOrphan(messages) {
  const ids = (message, type, key) =>
    (message?.content ?? []).filter((part) => part.type === type).map((part) => part[key]);
  return messages.some((message, at) => {
    const [asked, answered] = [ids(message, "tool_use", "id"), ids(messages[at + 1], "tool_result", "tool_use_id")];
    return asked.sort().join() !== answered.sort().join();
  });
}
