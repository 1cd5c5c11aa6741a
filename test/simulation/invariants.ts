import { open } from "keelson";

/** Everything that is wrong once a simulation has calmed down. */
export async function findViolations({ store, people, outside, nowMs }) {
  const engine = await open({ store, recover: false, clock: { now: () => nowMs, setTimer: () => () => {} } });
  const violations = (await engine.verify()).problems.map(({ code, message }) => `${code}: ${message}`);
  if (violations.length > 0) return violations;
  const runs = new Map();
  for (const state of (await engine.list({ limit: 1000 })).runs) {
    const log = [];
    for await (const entry of engine.run(state.id).events()) log.push(entry);
    runs.set(state.id, { ...state, log, events: log.map(({ event }) => event) });
  }
  if (process.env.KEELSON_DEBUG) for (const { log } of runs.values()) for (const { text } of log) console.log(text);
  return [...repeatedWrites(runs, people, outside), ...losses(runs, people), ...unfinished(runs)];
}

function* repeatedWrites(runs, { consents }, { applied, keysOfCalls }) {
  const allowed = new Map();
  for (const { runId, details } of consents.values()) {
    const { events } = runs.get(runId);
    const place = events
      .slice(0, details.seq)
      .filter(({ kind }) => kind === "ToolCallRequested" || kind === "ChildStarted").length;
    const key = events[details.seq].payload.idempotency_key ?? `${runId}:${place}`;
    allowed.set(key, (allowed.get(key) ?? 1) + 1);
  }
  for (const [key, times] of applied)
    if (times > (allowed.get(key) ?? 1)) yield `repeated write: ${key} took effect ${times} times`;
  for (const [id, keys] of keysOfCalls) if (keys.size > 1) yield `changed key: ${id} was sent with ${keys.size} keys`;
}

function* losses(runs, { starts, answers, signals, cancels, sightings }) {
  for (const id of starts.keys()) if (!runs.has(id)) yield `lost start: ${id}`;
  for (const { runId, position, text } of sightings) {
    if (runs.get(runId).log[position]?.text !== text) yield `lost event: ${runId} at ${position}`;
  }
  if (new Set(answers.map(({ runId, id }) => `${runId} ${id}`)).size < answers.length)
    yield "two answers to one request were accepted";
  for (const { runId, id, value } of answers) {
    const { events, status } = runs.get(runId);
    const seq = Number(id.split("-")[1]);
    const outcome = events.find(
      ({ payload, kind }) => payload.seq === seq && (kind === "Resumed" || kind === "TimerFired"),
    );
    if (id.startsWith("question") && outcome && outcome.payload.input !== value) yield `lost answer: ${runId} ${id}`;
    const mark = value.output ?? value.error;
    if (
      mark &&
      status !== "abandoned" &&
      !JSON.stringify(events.map(({ payload }) => payload.output)).includes(`"${mark}"`)
    ) {
      yield `lost resolution: ${runId} ${id}`;
    }
  }
  for (const { runId, value, length } of signals) {
    const { events } = runs.get(runId);
    const times = events.filter(({ kind, payload }) => kind === "SignalReceived" && payload.value === value).length;
    if (times > 1 || (times === 0 && wentOn(runs.get(runId), length)))
      yield `signal delivered ${times} times: ${runId} ${value}`;
  }
  for (const [runId, length] of cancels) {
    const run = runs.get(runId);
    if (run.status === "completed" && wentOn(run, length)) yield `lost cancel: ${runId}`;
  }
}

/** Mail may come too late for a run that is ending. It cannot be too late for one that slept to the end afterwards. */
function wentOn({ events, status }, length) {
  const later = events.slice(length);
  const sleeps = later.flatMap(({ kind }, at) => (kind === "TimerStarted" ? [length + at] : []));
  return (
    status === "completed" && later.some(({ kind, payload }) => kind === "TimerFired" && sleeps.includes(payload.seq))
  );
}

function* unfinished(runs) {
  for (const { id, status, reason } of runs.values()) {
    if (!["completed", "cancelled", "abandoned"].includes(status)) yield `${status}: ${id}: ${reason}`;
  }
}
