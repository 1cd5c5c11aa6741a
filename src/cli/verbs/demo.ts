import { Option } from "commander";
import { usageError, type Verb, wholeNumber } from "../verb.ts";

export const verb: Verb<[], { serve?: boolean; port?: number }> = {
  options: [
    new Option("--serve", "instead, serve the inspector over a store of sample runs"),
    wholeNumber("--port <port>", "the port for --serve"),
  ],
  examples: ["keelson demo", "keelson demo --serve"],
  async run(cli, _args, { serve, port }) {
    if (serve) return (await import("../demo/serve.ts")).serveDemo(cli, { port });
    if (port !== undefined) throw usageError("--port goes with --serve.", "Run: keelson demo --serve --port N");
    return (await import("../demo/crash.ts")).crashDemo(cli);
  },
};
