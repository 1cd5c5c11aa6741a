import type { Store } from "../store/store.ts";
import { DATA_CHECKS } from "./store-conformance-data.ts";
import { Probe } from "./store-conformance-kit.ts";
import { MAIL_CHECKS } from "./store-conformance-mail.ts";
import { QUERY_CHECKS } from "./store-conformance-queries.ts";
import { RUN_CHECKS } from "./store-conformance-runs.ts";

export interface StoreCheck {
  name: string;
  /** Each call of `open` must connect to the same store, empty at first. The check closes what it opens. */
  run(open: () => Promise<Store>): Promise<void>;
}

/**
 * What every store must do, for any test runner. A check rejects when it fails.
 *
 * @example
 * for (const { name, run } of storeChecks) {
 *   const path = newPath();
 *   test(name, () => run(() => openMyStore(path)));
 * }
 */
export const storeChecks: readonly StoreCheck[] = [RUN_CHECKS, MAIL_CHECKS, DATA_CHECKS, QUERY_CHECKS]
  .flatMap((checks) => Object.entries(checks))
  .map(([name, check]) => ({
    name,
    async run(open) {
      const opened: Store[] = [];
      const connect = async (): Promise<Probe> => {
        const store = await open();
        opened.push(store);
        return new Probe(store);
      };
      try {
        await check(await connect(), connect);
      } finally {
        await Promise.all(opened.map((store) => store.close()));
      }
    },
  }));
