import { z } from "@hono/zod-openapi";
import { packageVersion } from "../../kernel/version.ts";
import type { Tally } from "../../store/store.ts";
import type { Api } from "../api.ts";
import type { Capabilities } from "../wire.ts";

type Sample = [labels: Record<string, string>, value: number];

/** The server's own state. `responses` counts its answers by status code. */
export function statusRoutes(api: Api, responses: ReadonlyMap<number, number>): void {
  const { engine, streams } = api;

  api.on(
    "GET /health",
    {
      name: "getHealth",
      summary: "Whether the store answers",
      returns: z.object({ ok: z.literal(true) }),
      isPublic: true,
    },
    async () => {
      await engine.list({ limit: 1 });
      return { ok: true };
    },
  );

  api.on(
    "GET /capabilities",
    {
      name: "getCapabilities",
      summary: "The server's version, and who it takes the caller to be",
      returns: z.object({ version: z.string(), actor: z.string().optional() }),
    },
    ({ caller }): Capabilities => ({ version: packageVersion(), actor: caller }),
  );

  api.on("GET /metrics", { name: "getMetrics", summary: "Prometheus metrics", returns: "text/plain" }, async () => {
    const tallies = await engine.tally();
    const each = (sample: (tally: Tally) => Sample): Sample[] => tallies.map(sample);
    const requests = (await engine.inbox()).map(({ request }): Sample => [{ kind: request.kind }, 1]);
    const answers = [...responses].map(([code, count]): Sample => [{ code: String(code) }, count]);
    const text = [
      metric(
        "runs",
        "Runs in the store.",
        each(({ name, status, runs }) => [{ definition: name, status }, runs]),
      ),
      metric(
        "tokens",
        "Model tokens of stored runs.",
        each(({ name, tokens }) => [{ definition: name }, tokens]),
      ),
      metric(
        "cost_usd",
        "Model spend of stored runs.",
        each(({ name, costUsd }) => [{ definition: name }, costUsd]),
      ),
      metric("open_requests", "Requests that wait for a person.", requests),
      metric("open_streams", "Event streams open on this server.", [[{}, streams.size]]),
      metric("http_responses_total", "Answers of this server.", answers),
    ].join("");
    return new Response(text, { headers: { "content-type": "text/plain; version=0.0.4; charset=utf-8" } });
  });
}

/** Samples with equal labels are added up. Figures of the store are gauges, because pruning lowers them. */
function metric(name: string, help: string, samples: Sample[]): string {
  const sums = new Map<string, number>();
  for (const [labels, value] of samples) {
    const pairs = Object.entries(labels).map(([key, text]) => `${key}="${escapeLabel(text)}"`);
    const series = `keelson_${name}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""}`;
    sums.set(series, (sums.get(series) ?? 0) + value);
  }
  const type = name.endsWith("_total") ? "counter" : "gauge";
  const lines = [...sums].map(([series, sum]) => `${series} ${sum}\n`);
  return `# HELP keelson_${name} ${help}\n# TYPE keelson_${name} ${type}\n${lines.join("")}`;
}

function escapeLabel(text: string): string {
  return text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
}
