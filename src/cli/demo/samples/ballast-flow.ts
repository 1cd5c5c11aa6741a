import { type FlowDefinition, loadFlow } from "../../../flow/run/flow.ts";
import { ballastPanel } from "./ballast-panel.ts";
import type { SampleClock } from "./clock.ts";

const source = (trimText: string): string => `flow: trim_ballast
provider: panel
params:
  percent: { schema: { type: integer }, default: 55 }
steps:
  - id: open_panel
    invoke: { action: panel.open, args: {} }
    effect: readonly
    expect:
      - { assert_id: on_the_ballast_page, element: { role: heading }, text: Ballast }
  - id: each_tank
    foreach:
      in: [fore, mid, aft]
      as: tank
      steps:
        - id: pump
          invoke:
            action: tank.fill
            args: { tank: "\${{ iter.tank }}", percent: "\${{ params.percent }}" }
          effect: mutating
          expect:
            - assert_id: reached_its_level
              expr: \${{ steps.pump.output.percent == params.percent }}
  - id: check_trim
    expect:
      - { assert_id: ship_is_level, element: { role: status }, text: ${trimText} }
  - id: bridge_agrees
    human: { mode: confirm, prompt: Do the draught marks agree with the panel?, decisions: [agree, disagree] }
    timeout_ms: 604800000
`;

/** The first version expects the wrong words. Correcting it judges one step again, and pumps nothing twice. */
export async function ballastFlows(
  clock: SampleClock,
): Promise<{ mistaken: FlowDefinition; corrected: FlowDefinition }> {
  const providers = [ballastPanel(clock)];
  const version = (trimText: string): Promise<FlowDefinition> =>
    loadFlow("trim-ballast.flow.yaml", { providers, source: source(trimText) });
  return { mistaken: await version("Level"), corrected: await version("Even keel") };
}
