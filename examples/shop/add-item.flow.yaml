flow: add_item
provider: browser
params:
  shop: { schema: { type: string }, required: true }
  sku: { schema: { type: string }, required: true }
steps:
  - id: open_item
    invoke:
      action: web.navigate
      args: { url: "${{ params.shop }}/items/${{ params.sku }}" }
    effect: readonly
    expect:
      - expr: ${{ steps.open_item.output.status == 200 }}

  - id: add_to_cart
    # When the page is not as expected, the run stops here with nothing clicked and can go on after an edit.
    preflight:
      - { element: { role: button, name: Add to cart }, state: enabled }
    tap: { element: { role: button, name: Add to cart } }
    expect:
      - { element: { role: status }, text: In your cart }
