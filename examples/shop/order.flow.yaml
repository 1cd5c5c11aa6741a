flow: order
provider: [browser, http]
params:
  shop: { schema: { type: string }, default: "http://127.0.0.1:4870" }
  items: { schema: { type: array, items: { type: string } }, default: [tea, mug, pot] }
  look: { schema: { type: boolean }, default: false }
outputs:
  order: { schema: { type: object }, from: "${{ vars.order }}" }
handlers:
  # A step without evidence does not stop the run, but the run can then end no better than unknown.
  on_unknown: { continue: {}, max_triggers: 1 }
steps:
  - id: open_shop
    invoke:
      action: web.navigate
      args: { url: "${{ params.shop }}/sign-in" }
    effect: readonly
    expect:
      - { element: { role: heading }, text: Sign in }

  - id: type_user
    set_value: { element: { role: textbox, name: User }, value: clerk }
    idempotent: true

  - id: type_password
    set_value: { element: { css: "input[type=password]" }, value: "${{ secrets.SHOP_PASSWORD }}" }
    idempotent: true

  - id: sign_in
    tap: { element: { role: button, name: Sign in } }
    idempotent: true
    expect:
      - { element: { role: heading }, text: Welcome }

  - id: fill_cart
    foreach:
      in: ${{ params.items }}
      as: sku
      steps:
        - id: add_item
          call: ./add-item.flow.yaml
          inputs: { shop: "${{ params.shop }}", sku: "${{ iter.sku }}" }

  - id: open_checkout
    invoke:
      action: web.navigate
      args: { url: "${{ params.shop }}/checkout?reference=${{ env.runId }}" }
    effect: readonly
    expect:
      - { element: { role: heading }, text: Checkout }

  - id: place_order
    tap: { element: { role: button, name: Place order } }
    # After a crash around the click, this asks the shop whether the order is there.
    reconcile:
      invoke:
        action: http.request
        args: { method: GET, url: "${{ params.shop }}/api/orders?reference=${{ env.runId }}" }
      completed: ${{ len(probe.output.body.orders) > 0 }}
      never_dispatched: ${{ len(probe.output.body.orders) == 0 }}
    expect:
      - { element: { role: status }, text: { value: placed, mode: contains } }

  - id: looking
    if: ${{ params.look }}
    then:
      - id: look_at_receipt
        expect:
          - { element: { role: heading }, state: visible }
          - visual: The page thanks the customer and shows no error

  - id: check_order
    invoke:
      action: http.request
      args: { method: GET, url: "${{ params.shop }}/api/orders?reference=${{ env.runId }}" }
    effect: readonly
    expect:
      - assert_id: exactly_one_order
        expr: ${{ len(steps.check_order.output.body.orders) == 1 }}
      - assert_id: holds_the_items
        expr: ${{ jsonPath(steps.check_order.output.body, '$.orders[0].items') == params.items }}

  - id: keep_order
    let: { order: "${{ jsonPath(steps.check_order.output.body, '$.orders[0]') }}" }

  - id: approve
    human:
      mode: confirm
      prompt: Is this the order you wanted?
      presents: ["${{ vars.order }}"]
      decisions: [accept, reject]
    timeout_ms: 86400000
