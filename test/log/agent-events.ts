/** Builds envelopes from `[kind, payload]` pairs. An intent gets its own position unless the payload names one. */
export function logOf(...events) {
  return events.map(([kind, payload = {}], seq) => ({
    run_id: "run-1",
    seq,
    schema_version: 1,
    recorded_at: "2026-03-01T09:15:00.25Z",
    event: { kind, payload: kind.endsWith("CallRequested") ? { seq, ...payload } : payload },
  }));
}

export const started = ["RunStarted", { agent_def_hash: "sha256:a", input: null }];
export const asked = ["ModelCallRequested", { request_hash: "sha256:r" }];
export const usage = { input_tokens: 10, output_tokens: 1 };
export const answered = (seq) => ["ModelCallCompleted", { seq, response: {}, usage }];
export const called = (effect) => ["ToolCallRequested", { tool: "t", input: {}, effect, idempotency_key: null }];
export const returned = (seq) => ["ToolCallCompleted", { seq, output: 1 }];
export const suspended = (reason) => ["Suspended", { reason, input_schema: {} }];
export const completed = ["RunCompleted", { output: "done" }];
