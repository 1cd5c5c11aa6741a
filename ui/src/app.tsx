import type { ReactNode } from "react";
import { isKeelsonError } from "../../src/log/errors.ts";
import type { InboxItem } from "../../src/server/client.ts";
import { api } from "./api/client.ts";
import { LIVE_MS, type Query, useQuery } from "./api/use-query.ts";
import { InboxPage } from "./inbox/inbox-page.tsx";
import { Boundary } from "./parts/boundary.tsx";
import { Empty } from "./parts/states.tsx";
import { Toast } from "./parts/toast.tsx";
import { href, type Route, useRoute } from "./route.ts";
import { RunPage } from "./run/run-page.tsx";
import { RunsPage } from "./runs/runs-page.tsx";
import { SignIn } from "./shell/sign-in.tsx";
import { TopBar } from "./shell/top-bar.tsx";

export function App(): ReactNode {
  const route = useRoute();
  const inbox = useQuery("inbox", () => api().inbox(), LIVE_MS);
  const [section = "runs", runId] = route.path;
  return (
    <>
      <TopBar
        section={section}
        waiting={inbox.data?.length ?? 0}
        isOffline={isKeelsonError(inbox.error, "server_unreachable")}
      />
      <main>
        <Boundary key={`${section}/${runId}`}>
          {isKeelsonError(inbox.error, "unauthorized") ? <SignIn /> : <Page route={route} inbox={inbox} />}
        </Boundary>
      </main>
      <Toast />
    </>
  );
}

function Page({ route, inbox }: { route: Route; inbox: Query<InboxItem[]> }): ReactNode {
  const [section = "runs", runId, view] = route.path;
  if (section === "inbox") return <InboxPage inbox={inbox} />;
  if (section !== "runs") {
    return (
      <Empty icon="question" title="There is no such page">
        <a href={href(["runs"])}>See all runs</a>
      </Empty>
    );
  }
  return runId === undefined ? (
    <RunsPage params={route.params} />
  ) : (
    <RunPage id={runId} view={view} params={route.params} />
  );
}
