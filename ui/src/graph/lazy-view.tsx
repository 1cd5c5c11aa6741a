import type { ComponentType, ReactNode } from "react";
import { useQuery } from "../api/use-query.ts";
import { Failure, Loading } from "../parts/states.tsx";
import type { ViewProps } from "../run/view.ts";

/** The drawing library is as large as all the rest, so only a graph loads it. */
export function loadDrawing(): Promise<{ GraphView: ComponentType<ViewProps> }> {
  return import("./graph-view.tsx");
}

/** Not React's `lazy`, whose fallback stays for 300 ms however soon the code is there. */
export function LazyGraphView(props: ViewProps): ReactNode {
  const { data, error } = useQuery("drawing", loadDrawing);
  if (data) return <data.GraphView {...props} />;
  return error === undefined ? <Loading /> : <Failure error={error} />;
}
