import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { getDefaultEnvironment, StdioClientTransport } from "@modelcontextprotocol/client/stdio";

interface Command {
  command: string;
  args?: readonly string[];
  env?: Record<string, string>;
  cwd?: string;
}

const LARGEST_MESSAGE_BYTES = 64 * 1024 * 1024;
const PATIENCE_MS = 2000;

export function stdioTransport({ command, args = [], env, cwd }: Command, onStderr: (text: string) => void): Transport {
  if (process.platform !== "win32") return new DetachedTransport({ command, args, env, cwd }, onStderr);
  // Windows has no process groups, and the client's own transport knows how to start its .cmd scripts.
  const settings = { command, args: [...args], env, cwd, maxBufferSize: LARGEST_MESSAGE_BYTES };
  const transport = new StdioClientTransport({ ...settings, stderr: "pipe" });
  transport.stderr?.on("data", (chunk) => onStderr(String(chunk)));
  return transport;
}

/**
 * Runs the server in a process group of its own. In ours, Ctrl-C would reach it too, and put in doubt a write that the
 * engine was about to let finish. If this process dies, the server sees its input close.
 */
class DetachedTransport implements Transport {
  onclose?: Transport["onclose"];
  onerror?: Transport["onerror"];
  onmessage?: Transport["onmessage"];
  readonly #command: Command;
  readonly #onStderr: (text: string) => void;
  readonly #buffer = new ReadBuffer({ maxBufferSize: LARGEST_MESSAGE_BYTES });
  #server: ChildProcessWithoutNullStreams | undefined;

  constructor(command: Command, onStderr: (text: string) => void) {
    this.#command = command;
    this.#onStderr = onStderr;
  }

  async start(): Promise<void> {
    const { command, args = [], env, cwd } = this.#command;
    const server = spawn(command, args, { cwd, env: { ...getDefaultEnvironment(), ...env }, detached: true });
    await once(server, "spawn");
    this.#server = server;
    for (const source of [server, server.stdin]) source.on("error", (error: Error) => this.onerror?.(error));
    server.stdout.on("data", (chunk) => this.#read(chunk));
    server.stderr.on("data", (chunk) => this.#onStderr(String(chunk)));
    server.on("close", () => {
      this.#server = undefined;
      this.onclose?.();
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (this.#server === undefined) throw new Error("Not connected");
    this.#server.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    const server = this.#server;
    if (server === undefined) return;
    server.stdin.end();
    for (const signal of ["SIGTERM", "SIGKILL"]) {
      await once(server, "close", { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {});
      if (this.#server === undefined) return;
      try {
        process.kill(-Number(server.pid), signal);
      } catch {
        // The group has gone in the meantime.
      }
    }
  }

  #read(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch (error) {
      this.#onStderr(`a message of more than ${LARGEST_MESSAGE_BYTES / 2 ** 20} MiB`);
      this.onerror?.(error as Error);
      return void this.close();
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (message === null) return;
        this.onmessage?.(message);
      } catch (error) {
        this.onerror?.(error as Error);
      }
    }
  }
}
