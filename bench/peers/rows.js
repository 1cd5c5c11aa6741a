import * as measures from "./measures.js";

const whole = (value) => Math.round(value).toLocaleString("en");
const times = (value) => `${value.toFixed(2)}x`;

function faster(factor) {
  return (ours, peers) => {
    const ratio = ours / Math.max(...peers);
    return { goal: `${factor}x the best peer`, result: times(ratio), met: ratio >= factor };
  };
}

function sooner(factor) {
  return (ours, peers) => {
    const ratio = Math.min(...peers) / ours;
    return { goal: `${factor}x as fast as the best peer`, result: times(ratio), met: ratio >= factor };
  };
}

/** The table's rows. `judge` sets Keelson on SQLite against its target; `alone` rows are not run on the peers. */
export function rowsFor(sizes) {
  const { steps, runs, recorded, turns, longRun } = sizes;
  const payload = turns * measures.TURN_BYTES;
  return {
    sequential: {
      title: `One run of ${whole(steps)} steps (steps/s)`,
      measure: measures.sequential,
      show: whole,
      judge: faster(2.5),
      needsPeers: true,
      timesDbos: 3,
    },
    concurrent: {
      title: `${runs} runs of 10 steps (steps/s)`,
      measure: measures.concurrent,
      show: whole,
      judge: faster(10),
      needsPeers: true,
      timesDbos: 8,
    },
    restart: {
      title: `Restart to first new step, ${whole(recorded)} recorded (ms)`,
      measure: measures.restart,
      show: whole,
      judge: sooner(2),
      needsPeers: true,
      note: "OpenWorkflow allows 1,000 steps in a run, so it restarts with at most 990 and is then not ranked. Its 30 s lease is not counted.",
      recorded,
    },
    storage: {
      title: `${turns} agent turns of 2 KB, on disk (MB)`,
      measure: measures.storedBytes,
      show: (bytes) => (bytes / 1e6).toFixed(2),
      judge: (bytes) => ({ goal: "1.6x the payload", result: times(bytes / payload), met: bytes <= 1.6 * payload }),
      note: "A turn is a durable model call in Keelson, a message in LangGraph.js and a step in the others. Its text is random base64, which compresses by a quarter.",
    },
    prompts: {
      title: `With prompts recorded, ${turns} turns against ${turns / 2}`,
      alone: true,
      measure: measures.promptGrowth,
      show: times,
      judge: (growth) => ({ goal: "linear, under 2.2x", result: times(growth), met: growth < 2.2 }),
    },
    start: {
      title: "Process start to first step (ms)",
      measure: measures.firstStep,
      show: whole,
      judge: sooner(1),
      needsPeers: true,
    },
    effects: {
      title: "Times a side effect happened, killed inside it",
      measure: measures.effects,
      show: whole,
      judge: (count) => ({ goal: "once", result: whole(count), met: count === 1 }),
    },
    long: {
      title: `Time of ${whole(longRun)} steps against ${whole(longRun / 10)}`,
      alone: true,
      measure: measures.longRunRatio,
      show: times,
      judge: (ratio) => ({ goal: "at most 11x", result: times(ratio), met: ratio <= 11 }),
    },
    replay: {
      title: `Restart with ${whole(longRun)} recorded`,
      alone: true,
      measure: measures.longReplay,
      show: showReplay,
      judge: (replay) => ({
        goal: "under 2 s and 400 MB",
        result: showReplay(replay),
        met: replay.ms < 2000 && replay.megabytes < 400,
      }),
    },
  };
}

function showReplay({ ms, megabytes }) {
  return `${whole(ms)} ms, ${whole(megabytes)} MB`;
}
