import { randomProgram, SIGNALS } from "./program.ts";

const EXPECTED = [
  "store_unavailable",
  "engine_closed",
  "already_decided",
  "unknown_request",
  "unknown_run",
  "run_ended",
];

/** Those who start, answer, signal and watch runs, through any engine and often at once. They note what they were told. */
export class People {
  starts = new Map();
  answers = [];
  signals = [];
  cancels = new Map();
  /** The writes that someone has allowed to go out again, each request once. */
  consents = new Map();
  sightings = [];
  #number = 0;

  constructor(simulation) {
    this.simulation = simulation;
    const { dice } = simulation;
    this.programs = Array.from({ length: 1 + dice.below(2) }, () => randomProgram(dice));
  }

  act() {
    const { dice } = this.simulation;
    const index = dice.below(this.programs.length);
    const id = `run ${index}`;
    if (!this.starts.get(id)) return this.start(index);
    const deed = dice.below(100);
    if (deed < 55) this.answerAll();
    else if (deed < 75) this.#signal(id, dice.pick(SIGNALS), dice.below(3));
    else if (deed < 79) this.#via((engine) => this.#cancel(engine, id));
    else if (deed < 80) this.#via((engine) => engine.run(id).abandon());
    else this.#via((engine) => this.#watch(engine, id));
  }

  start(index) {
    const id = `run ${index}`;
    this.#via(async (engine, { definition }) => {
      await engine.start(definition, this.programs[index], { id });
      this.starts.set(id, true);
    });
  }

  answerAll() {
    this.#via(async (engine) => {
      const asked = (await engine.inbox()).map(({ run, request }) => [run.id, request]);
      const { runs } = await engine.list({ status: "abandoned" });
      for (const { id } of runs)
        for (const request of (await engine.run(id).state()).requests) asked.push([id, request]);
      for (const [runId, request] of [...asked, ...asked]) this.#via((other) => this.#answer(other, runId, request));
    });
  }

  async #answer(engine, runId, request) {
    const mark = `answer ${++this.#number}`;
    const value =
      request.kind === "doubt" ? this.simulation.dice.pick([{ output: mark }, { error: mark }, { retry: true }]) : mark;
    const id = request.id.split("/").at(-1);
    if (value.retry) this.consents.set(`${request.runId} ${id}`, request);
    await engine.run(runId).resume(request.id, value);
    this.answers.push({ runId: request.runId, id, value });
  }

  #signal(runId, name, key) {
    const value = `signal ${name} ${key}`;
    this.#via(async (engine) => {
      await engine.run(runId).signal(name, value, { key: String(key) });
      this.signals.push({ runId, value, length: await this.#lengthOf(runId) });
    });
  }

  async #cancel(engine, runId) {
    await engine.run(runId).cancel();
    this.cancels.set(runId, await this.#lengthOf(runId));
  }

  async #lengthOf(runId) {
    return (await this.simulation.store.run(runId)).length;
  }

  async #watch(engine, runId) {
    for await (const { position, text } of engine.run(runId).events()) this.sightings.push({ runId, position, text });
  }

  #via(deed) {
    const { simulation } = this;
    const process = simulation.dice.pick(simulation.processes);
    if (process.engine === undefined || process.isStalled) return;
    deed(process.engine, process).catch(
      (error) => EXPECTED.includes(error.code) || simulation.fail(`a person was told ${error.stack}`),
    );
  }
}
