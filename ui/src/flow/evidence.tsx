import { type ReactNode, useEffect, useState } from "react";
import type { StepReport } from "../../../src/flow/report/model.ts";
import type { EvidenceRef } from "../../../src/log/flow/events.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/use-query.ts";
import { Dialog } from "../parts/dialog.tsx";
import { Section } from "../parts/section.tsx";
import { Failure, Loading } from "../parts/states.tsx";
import { Value } from "../parts/value.tsx";

const TEXTUAL = /^text\/|json|xml/;

/** The bytes are fetched, since an address in `src` could not carry the bearer token. */
export function Picture({ evidence: { sha256 }, alt }: { evidence: EvidenceRef; alt: string }): ReactNode {
  const { data: blob, error } = useQuery(sha256, () => api().evidence(sha256));
  const url = useObjectUrl(blob);
  if (error !== undefined) return <span className="picture missing">{alt}: the store does not have this picture.</span>;
  return url === undefined ? (
    <span className="picture missing">Loading…</span>
  ) : (
    <img className="picture" src={url} alt={alt} />
  );
}

export function EvidenceList({ step: { evidence, gaps } }: { step: StepReport }): ReactNode {
  const [open, setOpen] = useState<EvidenceRef>();
  if (evidence.length + gaps.length === 0) return null;
  return (
    <Section title="Evidence">
      <div className="buttons">
        {evidence.map((ref) => (
          <button key={ref.sha256} type="button" className="button small" onClick={() => setOpen(ref)}>
            {ref.asset.mediaType} <span className="mono muted">{ref.sha256.slice(0, 8)}</span>
          </button>
        ))}
      </div>
      {gaps.map(({ asset, reason }) => (
        <p key={asset.id + reason} className="muted">
          {asset.id} was not stored: {reason}
        </p>
      ))}
      {open && (
        <Dialog title={`Evidence ${open.asset.id}`} wide onClose={() => setOpen(undefined)}>
          <Contents evidence={open} />
        </Dialog>
      )}
    </Section>
  );
}

/** A picture is what the server finds to be one, whatever the log claims. HTML and SVG are shown as text. */
function Contents({ evidence }: { evidence: EvidenceRef }): ReactNode {
  const { data, error } = useQuery(evidence.sha256, async () => {
    const blob = await api().evidence(evidence.sha256);
    return { blob, text: TEXTUAL.test(evidence.asset.mediaType) ? await blob.text() : undefined };
  });
  const url = useObjectUrl(data?.blob);
  if (!data) return error === undefined ? <Loading /> : <Failure error={error} />;
  return (
    <>
      {data.blob.type.startsWith("image/") && <img className="picture" src={url} alt={evidence.asset.id} />}
      {data.text !== undefined && <Value value={data.text} />}
      <a href={url} download={evidence.sha256}>
        Download
      </a>
    </>
  );
}

/** The last address stays until there is a new blob, so that switching pictures does not flicker. */
function useObjectUrl(blob: Blob | undefined): string | undefined {
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    if (blob === undefined) return;
    const made = URL.createObjectURL(blob);
    setUrl(made);
    return () => URL.revokeObjectURL(made);
  }, [blob]);
  return url;
}
