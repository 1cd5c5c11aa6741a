import { Component, type ReactNode } from "react";
import { Failure } from "./states.tsx";

/** Keeps a view that cannot show its data from taking the rest of the page with it. */
export class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown): { error: unknown } {
    return { error };
  }

  override render(): ReactNode {
    if (this.state.error === undefined) return this.props.children;
    return (
      <div className="page">
        <Failure error={this.state.error} />
      </div>
    );
  }
}
