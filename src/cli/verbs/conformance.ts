import { Option } from "commander";
import { type CheckResult, checkProvider, type ProviderSamples } from "../../testing/provider-conformance.ts";
import { importProviders } from "../load/flow-access.ts";
import type { Line } from "../output.ts";
import { EXIT, type Verb } from "../verb.ts";

const TONES = { passed: "green", failed: "red", skipped: "dim" } as const;

export const verb: Verb<[], { provider: string }> = {
  options: [
    new Option(
      "--provider <module>",
      "a module that exports a provider, and as `samples` the real calls that may be made on it",
    ).makeOptionMandatory(),
  ],
  examples: ["keelson conformance --provider ./mail.ts"],

  async run(cli, _args, flags) {
    const { providers, samples } = await importProviders(flags.provider);
    const reports: { provider: string; checks: CheckResult[] }[] = [];
    for (const provider of providers)
      reports.push({
        provider: provider.manifest.name,
        checks: await checkProvider(provider, samples as ProviderSamples),
      });
    const ok = reports.every(({ checks }) => checks.every(({ status }) => status !== "failed"));
    const lines = reports.flatMap(({ provider, checks }) => [...checks.map(describe), tally(provider, checks)]);
    cli.output.result({ ok, providers: reports }, lines);
    return ok ? EXIT.ok : EXIT.failed;
  },
};

function describe({ name, status, reason }: CheckResult): Line {
  return { text: `${status.padEnd(9)}${name}${reason ? `: ${reason.replace(/\s+/g, " ")}` : ""}`, tone: TONES[status] };
}

function tally(provider: string, checks: CheckResult[]): string {
  const counts = Object.keys(TONES).map(
    (status) => `${checks.filter((check) => check.status === status).length} ${status}`,
  );
  return `${provider}: ${counts.join(", ")}`;
}
