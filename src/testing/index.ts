export { type TestClock, testClock } from "./clock.ts";
export { type CrashReport, type CrashTestOptions, crashTest } from "./crash-test.ts";
export { memoryStore } from "./memory-store.ts";
export { checkProvider, type ProviderSamples } from "./provider-conformance.ts";
export { type ScriptedReply, type ScriptedTurn, scriptedModel } from "./scripted-model.ts";
export { storeChecks } from "./store-conformance.ts";
