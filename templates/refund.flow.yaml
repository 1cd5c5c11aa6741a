# yaml-language-server: $schema=node_modules/keelson/schemas/flow.schema.json
flow: refund
provider: tools
params:
  order: { schema: { type: string }, required: true }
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
