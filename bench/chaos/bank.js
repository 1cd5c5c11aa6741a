import { once } from "node:events";
import { createServer } from "node:http";

/** Counts each POST by its path, and answers any request with that count, slowly enough for faults to hit calls. */
export async function startBank(latencyMs) {
  const counts = new Map();
  const server = createServer((request, response) => {
    const key = request.url.slice(1);
    if (request.method === "POST") counts.set(key, (counts.get(key) ?? 0) + 1);
    const count = counts.get(key) ?? 0;
    setTimeout(() => response.end(String(count)), latencyMs()).unref();
  });
  server.keepAliveTimeout = 600_000;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    counts,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
