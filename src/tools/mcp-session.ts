import type { Client, Tool as ListedTool, Transport } from "@modelcontextprotocol/client";
import { Secrets } from "../kernel/secrets.ts";
import { packageVersion } from "../kernel/version.ts";
import { describeError, KeelsonError } from "../log/errors.ts";
import { maskCredentials, namesSecret } from "./credentials.ts";

/** Where an MCP server is: a command to start, or a URL. */
export type McpTarget =
  | {
      command: string;
      args?: readonly string[];
      /** Added to HOME, LOGNAME, PATH, SHELL, TERM and USER. The server sees no other variable. */
      env?: Record<string, string>;
      cwd?: string;
      url?: undefined;
    }
  | { url: string; headers?: Record<string, string>; command?: undefined };

/** One connection. It is never reopened: a lost one is replaced. */
export interface McpSession {
  readonly client: Client;
  readonly listed: readonly ListedTool[];
  /** What the server was given. It may quote them in a result or an error. */
  readonly secrets: Secrets;
  /** The end of what the server wrote to its standard error, as a sentence; empty when it wrote nothing. */
  lastWords(): string;
}

/** The error code of a call whose response stream ended with no answer in it. No server sends this one. */
export const ANSWER_LOST = -(2 ** 31);

const CONNECT_TIMEOUT_MS = 60_000;
const KEPT_STDERR_CHARACTERS = 600;
/** A shorter value is a switch or a count, whatever its name. */
const SHORTEST_SECRET = 8;

/** Names a server without its arguments, credentials or query, any of which may be secret. */
export function describeTarget(target: McpTarget): string {
  if (target.url === undefined) return `MCP server "${target.command}"`;
  const url = URL.canParse(target.url) ? new URL(target.url) : undefined;
  return `MCP server ${url ? url.origin + maskCredentials(url.pathname) : "with an invalid URL"}`;
}

export async function openSession(target: McpTarget): Promise<McpSession> {
  const { Client } = await import("@modelcontextprotocol/client");
  // Negotiating over stdio would start the server twice.
  const mode = target.url === undefined ? "legacy" : "auto";
  const client = new Client({ name: "keelson", version: packageVersion() }, { versionNegotiation: { mode } });
  const secrets = await secretsOf(target);
  let stderr = "";
  const lastWords = (): string => (stderr.trim() === "" ? "" : ` It wrote: ${JSON.stringify(stderr.trim())}`);
  try {
    const transport = await transportTo(target, (text) => {
      stderr = secrets.redactText(stderr + text.replace(/^\s+at .*\n/gm, "")).slice(-KEPT_STDERR_CHARACTERS);
    });
    await client.connect(transport, { timeout: CONNECT_TIMEOUT_MS });
    const { tools } = await client.listTools(undefined, { timeout: CONNECT_TIMEOUT_MS });
    return { client, listed: tools, secrets, lastWords };
  } catch (cause) {
    await client.close();
    const why = maskCredentials(secrets.redactText(describeError(cause)), target.command);
    throw new KeelsonError("mcp_unavailable", {
      message: `Cannot connect to the ${describeTarget(target)}: ${why}.${lastWords()}`,
      hint: adviceOn(target, cause),
    });
  }
}

function adviceOn(target: McpTarget, cause: unknown): string {
  if (target.url !== undefined) return "Check the URL, the token and that the server is up.";
  return (cause as NodeJS.ErrnoException).code === "ENOENT"
    ? "Install that program or give its path. Its arguments go in args, not in command."
    : "Run its command by hand to see that it starts and speaks MCP on its standard output.";
}

async function secretsOf(target: McpTarget): Promise<Secrets> {
  const given = Object.entries((target.url === undefined ? target.env : target.headers) ?? {});
  const values = new Map(
    given.map(([name, value]) => [
      name,
      String(value)
        .replace(/^(bearer|basic) /i, "")
        .trim(),
    ]),
  );
  const secrets = new Secrets((name) => values.get(name));
  for (const [name, { length }] of values)
    if (namesSecret(name) && length >= SHORTEST_SECRET) await secrets.resolve(name);
  return secrets;
}

async function transportTo(target: McpTarget, onStderr: (text: string) => void): Promise<Transport> {
  if (target.url !== undefined) {
    const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
    const requestInit = { headers: target.headers };
    return failingLostAnswers(new StreamableHTTPClientTransport(new URL(target.url), { requestInit }));
  }
  const { stdioTransport } = await import("./mcp-stdio.ts");
  return stdioTransport(target, onStderr);
}

/** Left alone, the client waits out its timeout for an answer that can no longer come. */
function failingLostAnswers(transport: Transport): Transport {
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (!("method" in message && "id" in message) || message.method !== "tools/call") return send(message, options);
    const error = { code: ANSWER_LOST, message: "the response ended without an answer" };
    // The client ignores a second answer to one request.
    const onRequestStreamEnd = (): void => transport.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
    return send(message, { ...options, onRequestStreamEnd });
  };
  return transport;
}
