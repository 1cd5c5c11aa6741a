export { type CompiledFlow, type CompileOptions, compileFlow } from "./flow/compile/compile.ts";
export type { Diagnostic } from "./flow/compile/diagnostics.ts";
export { buildReport } from "./flow/report/build.ts";
export { reportHtml } from "./flow/report/html.ts";
export { reportJUnit } from "./flow/report/junit.ts";
export { locateSteps } from "./flow/report/locate.ts";
export type { FlowReport, StepReport } from "./flow/report/model.ts";
export { reportText } from "./flow/report/text.ts";
