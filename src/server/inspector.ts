import { readFile } from "node:fs/promises";
import type { OpenAPIHono } from "@hono/zod-openapi";
import { getMimeType } from "hono/utils/mime";
import { KeelsonError } from "../log/errors.ts";

/** The same place from src/server and from dist/server. */
const BUILT = new URL("../../dist/ui/", import.meta.url);

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self' blob: data:",
  "font-src 'self'",
  "connect-src 'self'",
  "base-uri 'self'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

/** The inspector's files hold no data, so they need no credentials. */
export function inspectorRoutes(app: OpenAPIHono, basePath: string): void {
  app.get("/", async (context) => {
    const page = await readBuilt("index.html");
    if (page === undefined) {
      throw new KeelsonError("not_found", {
        message: "This copy of Keelson was built without the inspector.",
        hint: "Run `npm run build`. The API under /v1 works without it.",
      });
    }
    const based = page.toString().replace("<head>", () => `<head><base href="${basePath}/">`);
    return context.html(based, 200, { "content-security-policy": POLICY });
  });

  app.get("/assets/:name{[\\w-][\\w.-]*}", async (context) => {
    const name = context.req.param("name");
    const bytes = await readBuilt(`assets/${name}`);
    if (bytes === undefined) return context.notFound();
    const headers = {
      "content-type": getMimeType(name) ?? "application/octet-stream",
      // The name holds a hash of the content.
      "cache-control": "public, max-age=31536000, immutable",
    };
    return new Response(bytes as BodyInit, { headers });
  });

  app.get("/inbox", (context) => context.redirect(`${basePath}/#/inbox`));
  app.get("/runs/:id", (context) => context.redirect(runLink(basePath, context.req.param("id"))));
}

export function runLink(root: string, runId: string): string {
  return `${root.replace(/\/$/, "")}/#/runs/${encodeURIComponent(runId)}`;
}

function readBuilt(path: string): Promise<Buffer | undefined> {
  return readFile(new URL(path, BUILT)).catch((error) => {
    if (error.code === "ENOENT" || error.code === "ENAMETOOLONG") return undefined;
    throw error;
  });
}
