import { KeelsonError } from "../../log/errors.ts";
import type { Api } from "../api.ts";

/** The formats that cannot carry a script, by their first bytes in hex. */
const RASTER_IMAGES: [RegExp, string][] = [
  [/^89504e470d0a1a0a/, "image/png"],
  [/^ffd8ff/, "image/jpeg"],
  [/^474946383[79]61/, "image/gif"],
  [/^52494646.{8}57454250/, "image/webp"],
];

/** Evidence comes from the pages and programs that a flow touched, so the type that it claims counts for nothing. */
export function evidenceRoutes(api: Api): void {
  api.on(
    "GET /evidence/{sha256}",
    { name: "getEvidence", summary: "Stored evidence: a raster image, or else a download", returns: "*/*" },
    async ({ id }) => {
      const bytes = /^[0-9a-f]{64}$/.test(id) ? await api.engine.blob(id) : undefined;
      if (bytes === undefined) {
        throw new KeelsonError("unknown_evidence", {
          message: `The store has no evidence ${JSON.stringify(id.slice(0, 80))}.`,
          hint: "Give its sha256 in hex. Evidence goes when its run is pruned, and an import brings none.",
        });
      }
      const start = Buffer.from(bytes.subarray(0, 12)).toString("hex");
      const image = RASTER_IMAGES.find(([signature]) => signature.test(start))?.[1];
      const headers = {
        "content-type": image ?? "application/octet-stream",
        "content-disposition": image ? "inline" : `attachment; filename="${id}"`,
        "cache-control": "private, max-age=31536000, immutable",
      };
      return new Response(bytes as BodyInit, { headers });
    },
  );
}
