flow: flow
provider: tools
steps:
  - id: reserve
    invoke: { action: reserve, args: { seats: 2 } }
    effect: mutating
  - id: ask
    human: { mode: confirm, prompt: Go on?, decisions: ["yes", "no"] }
    timeout_ms: 3153600000000
  - id: book
    invoke: { action: book, args: {} }
    effect: mutating
