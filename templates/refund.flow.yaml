# yaml-language-server: $schema=node_modules/keelson/schemas/flow.schema.json
flow: refund
provider: tools
params:
  order: { schema: { type: string }, required: true }
# A flow carries on past an unknown verdict unless it is told to stop, and a question that nobody answers is unknown.
handlers:
  on_unknown: { abort: {}, max_triggers: 1 }
steps:
  - id: approve
    human:
      mode: confirm
      prompt: Refund this order?
      decisions: [refund, keep]
    timeout_ms: 86400000
  - id: pay
    invoke:
      action: refund
      args: { order: "${{ params.order }}", cents: 1250 }
    effect: mutating
    expect:
      - expr: ${{ steps.pay.output.cents == 1250 }}
