import { useState } from "react";
import { announce } from "../parts/toast.tsx";
import { refresh } from "./use-query.ts";

export interface Action {
  isBusy: boolean;
  error: unknown;
  /** `done` is what the user is told when it has worked. */
  perform(done: string, work: () => Promise<unknown>): Promise<void>;
}

/** Something that the user asks the server to do. */
export function useAction(onDone?: () => void): Action {
  const [state, setState] = useState<{ isBusy: boolean; error?: unknown }>({ isBusy: false });
  const perform: Action["perform"] = async (done, work) => {
    setState({ isBusy: true });
    try {
      await work();
      setState({ isBusy: false });
      announce(done);
      onDone?.();
    } catch (error) {
      setState({ isBusy: false, error });
    }
    refresh();
  };
  return { isBusy: state.isBusy, error: state.error, perform };
}
