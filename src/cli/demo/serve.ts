import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { serve } from "../../server/serve.ts";
import type { Cli } from "../cli.ts";
import { EXIT } from "../verb.ts";
import { seed } from "./samples/seed.ts";

/** Serves sample runs from a store of their own, so that they never get among real ones. */
export async function serveDemo(cli: Cli, { port }: { port?: number }): Promise<number> {
  const stopped = cli.untilStopped();
  const folder = await mkdtemp(join(tmpdir(), "keelson-demo-"));
  cli.defer(() => rm(folder, { recursive: true, force: true }));
  const store = join(folder, "demo.db");
  cli.output.note("Making sample runs…");
  const engine = await cli.open({ store, definitions: await seed(store), recover: true });
  const { url, close } = await serve(engine, { port });
  cli.defer(close);
  cli.output.result({ url, store }, [
    { text: `Open ${url}/`, tone: "bold" },
    "",
    "The engine is real. The models are scripted and the tools touch nothing, so answer, fork and cancel as you like.",
    `Ctrl-C stops the server and removes its store, ${store}.`,
  ]);
  await stopped;
  return EXIT.ok;
}
