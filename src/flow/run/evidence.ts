import { hash } from "node:crypto";
import type { OwnedRun } from "../../kernel/owned-run.ts";
import type {
  AssetRef,
  EvidenceGap,
  EvidenceLists,
  EvidenceRef,
  Observation,
  ObservationRecord,
} from "../../log/flow/events.ts";
import type { Json } from "../../log/json/value.ts";
import type { Sessions, Target } from "./sessions.ts";

/** Copies what providers captured into the store. A blob joins the commit of the event that first cites it. */
export class Evidence {
  readonly #run: OwnedRun;
  readonly #sessions: Sessions;
  /** What the step in progress has gathered, by asset and by digest. Its blobs may not be on disk yet. */
  readonly #copies = new Map<string, EvidenceRef | EvidenceGap>();
  readonly #bytes = new Map<string, Uint8Array>();
  #observationGaps: EvidenceGap[] = [];

  constructor(run: OwnedRun, sessions: Sessions) {
    this.#run = run;
    this.#sessions = sessions;
  }

  read = async (sha256: string): Promise<Uint8Array | undefined> => {
    const held = this.#bytes.get(sha256);
    if (held) return held;
    await this.#run.durable();
    return this.#run.services.store.blob(sha256);
  };

  /** Lets go of a finished step's bytes. */
  release(): void {
    this.#copies.clear();
    this.#bytes.clear();
    this.#observationGaps = [];
  }

  keepJson(id: string, value: Json): AssetRef {
    const bytes = Buffer.from(JSON.stringify(value));
    const sha256 = hash("sha256", bytes);
    const asset = { id, mediaType: "application/json", uri: `keelson:${id}`, sha256 };
    this.#copies.set(keyOf(asset), this.#keep(asset, sha256, bytes));
    return asset;
  }

  async record(observation: Observation, from: Target): Promise<ObservationRecord> {
    const { id, capturedAtMs, viewport, screenshotOmission, uiSnapshotOmission } = observation;
    const copy = async (asset: AssetRef | undefined): Promise<EvidenceRef | undefined> => {
      const copied = asset && (await this.#localize(asset, from));
      if (!copied || "sha256" in copied) return copied;
      this.#observationGaps.push(copied);
      return undefined;
    };
    const screenshot = await copy(observation.screenshot);
    const uiSnapshot = await copy(observation.uiSnapshot?.evidence);
    return {
      observationId: id,
      capturedAtMs,
      viewport,
      screenshot,
      screenshotOmission,
      uiSnapshot,
      uiSnapshotOmission,
    };
  }

  /** The lists that go with a verdict or an unverified exit. They also say why an observation lacks a part. */
  async lists(assets: AssetRef[], from: Target | undefined): Promise<EvidenceLists> {
    const localized: EvidenceRef[] = [];
    const gaps = [...this.#observationGaps];
    for (const asset of assets) {
      const copied = await this.#localize(asset, from);
      if ("sha256" in copied) localized.push(copied);
      else gaps.push(copied);
    }
    return { ...(localized.length > 0 && { localized }), ...(gaps.length > 0 && { localizationGaps: gaps }) };
  }

  async #localize(asset: AssetRef, from: Target | undefined): Promise<EvidenceRef | EvidenceGap> {
    const copied = this.#copies.get(keyOf(asset)) ?? (await this.#fetch(asset, from));
    this.#copies.set(keyOf(asset), copied);
    return copied;
  }

  async #fetch(asset: AssetRef, from: Target | undefined): Promise<EvidenceRef | EvidenceGap> {
    const fetched = from && (await this.#sessions.ask("The evidence", () => from.session.fetchEvidence(asset)));
    // The session that captured it may be gone, after an earlier segment stored it.
    const bytes = fetched?.value ?? (asset.sha256 === undefined ? undefined : await this.read(asset.sha256));
    if (!bytes) return { asset, reason: fetched?.fault ?? "no session has it" };
    const sha256 = hash("sha256", bytes);
    if (sha256 !== (asset.sha256 ?? sha256)) return { asset, reason: `its bytes have the digest ${sha256}` };
    const text = Buffer.from(bytes).toString();
    if (this.#run.secrets.redactText(text) !== text) return { asset, reason: "it holds a secret" };
    return this.#keep(asset, sha256, bytes);
  }

  #keep(asset: AssetRef, sha256: string, bytes: Uint8Array): EvidenceRef {
    if (!this.#bytes.has(sha256)) this.#run.stage({ blobs: [{ hash: sha256, bytes, runId: this.#run.id }] });
    this.#bytes.set(sha256, bytes);
    return { asset, sha256, localPath: `evidence/sha256/${sha256.slice(0, 2)}/${sha256.slice(2, 4)}/${sha256}` };
  }
}

function keyOf({ id, uri, sha256 }: AssetRef): string {
  return JSON.stringify([id, uri, sha256]);
}
