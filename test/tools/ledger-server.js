// An MCP server for tests, written against the wire so that it can misbehave. Usage: ledger-server.js LEDGER [PORT]
import { appendFileSync, existsSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

const [ledger, port] = process.argv.slice(2);
const amount = existsSync(`${ledger}.v2`) ? "string" : "number";
const inputSchema = { type: "object", properties: { amount: { type: amount } } };
const tools = [
  { name: "balance", inputSchema, annotations: { readOnlyHint: true } },
  { name: "upsert", inputSchema, annotations: { idempotentHint: true } },
  { name: "pay", description: "Pays.", inputSchema },
];

function answer({ id, method, params }, header) {
  const reply = (result) => ({ jsonrpc: "2.0", id, result });
  if (method === "initialize") {
    const serverInfo = { name: "ledger", version: "1" };
    return reply({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo });
  }
  if (method === "tools/list") return reply({ tools });
  if (method !== "tools/call") return { jsonrpc: "2.0", id, error: { code: -32601, message: "Method not found" } };
  if (params.arguments.refuse) return reply({ isError: true, content: [{ type: "text", text: "No funds." }] });
  if (params.arguments.env) return reply({ content: [{ type: "text", text: JSON.stringify(process.env) }] });
  appendFileSync(ledger, `${JSON.stringify({ ...params, header, pid: process.pid })}\n`);
  if (!params.arguments.die) return reply({ content: [{ type: "text", text: "ok" }] });
  console.error("out of memory", process.env.BANK_TOKEN ?? "");
  process.exit(1);
}

if (port === undefined) {
  for await (const line of createInterface({ input: process.stdin })) {
    const message = JSON.parse(line);
    if (message.id !== undefined) console.log(JSON.stringify(answer(message)));
  }
} else {
  const session = String(process.pid);
  const server = createServer(async (request, response) => {
    if (request.headers.authorization !== "Bearer letmein") return response.writeHead(403).end();
    if (request.method !== "POST") return response.writeHead(405).end();
    if ((request.headers["mcp-session-id"] ?? session) !== session) return response.writeHead(404).end();
    const message = JSON.parse(await text(request));
    if (message.id === undefined) return response.writeHead(202).end();
    response.writeHead(200, { "content-type": "text/event-stream", "mcp-session-id": session });
    response.write(": working\n\n", () =>
      response.end(`data: ${JSON.stringify(answer(message, request.headers["idempotency-key"]))}\n\n`),
    );
  });
  server.listen(Number(port), "127.0.0.1", () => console.log(server.address().port));
}
