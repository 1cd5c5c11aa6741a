import { type ComponentType, type ReactNode, useDeferredValue, useMemo } from "react";
import type { FlowBundle } from "../../../src/flow/ir.ts";
import type { Log } from "../api/use-log.ts";
import { ConversationView } from "../conversation/conversation-view.tsx";
import { AlignmentView } from "../flow/alignment-view.tsx";
import { StepsView } from "../flow/steps-view.tsx";
import { inWords } from "../format.ts";
import { LazyGraphView } from "../graph/lazy-view.tsx";
import { Boundary } from "../parts/boundary.tsx";
import { positionParam, runHref } from "../route.ts";
import { useShortcuts } from "../shortcuts.ts";
import { agentTimeline } from "../timeline/agent-rows.ts";
import { flowTimeline } from "../timeline/flow-rows.ts";
import { TimelineView } from "../timeline/timeline-view.tsx";
import { momentAt } from "./moment.ts";
import { RelativesView } from "./relatives-view.tsx";
import { Scrubber } from "./scrubber.tsx";
import type { ViewProps } from "./view.ts";

const VIEWS = {
  graph: LazyGraphView,
  steps: StepsView,
  timeline: TimelineView,
  conversation: ConversationView,
  alignment: AlignmentView,
  children: RelativesView,
} satisfies Record<string, ComponentType<ViewProps>>;

type ViewName = keyof typeof VIEWS;

type Props = Pick<ViewProps, "run" | "log" | "definition" | "params"> & { view: string | undefined };

export function RunViews({ run, log, definition, view, params }: Props): ReactNode {
  const timeline = useMemo(
    () =>
      log.vocabulary === "flow"
        ? flowTimeline(log.events, (definition.data ?? undefined) as FlowBundle | undefined)
        : agentTimeline(log.events),
    [log, definition.data],
  );
  const last = log.lines.length - 1;
  // Folding a long log takes a moment, which the slider must not wait for.
  const wanted = positionParam(params, "at") ?? Infinity;
  const at = Math.min(useDeferredValue(wanted), last);
  const moment = useMemo(() => momentAt(log, at), [log, at]);

  const names = useMemo(() => viewsOf(run.kind, log), [run.kind, log]);
  const current = names.find((name) => name === view) ?? names[0];
  const linkTo = (name: string): string => runHref(run.id, name, { at: params.get("at") ?? undefined });
  useShortcuts(Object.fromEntries(names.map((name, index) => [index + 1, () => location.assign(linkTo(name))])));

  const View = VIEWS[current];
  const props = { run, log, timeline, definition, at, moment, params };
  return (
    <div className="card views">
      <nav className="tabs" aria-label="Views of the run">
        {names.map((name) => (
          <a key={name} href={linkTo(name)} aria-current={name === current && "page"}>
            {inWords(name)}
          </a>
        ))}
      </nav>
      <div className="view">
        <Boundary key={current}>
          <View {...props} />
        </Boundary>
      </div>
      <Scrubber {...props} wanted={Math.min(wanted, last)} />
    </div>
  );
}

function viewsOf(kind: string, log: Log): [ViewName, ...ViewName[]] {
  if (log.vocabulary === "flow") return ["steps", "timeline", "alignment", "children"];
  const talks = kind === "agent" || log.events.some(({ event }) => event.kind === "ModelCallRequested");
  const rest: ViewName[] = talks ? ["conversation", "children"] : ["children"];
  return kind === "graph" ? ["graph", "timeline", ...rest] : ["timeline", ...rest];
}
