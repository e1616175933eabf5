// What the pages about the running service share.

import { Unplug } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useDraft } from "../draft";
import { Select } from "./controls";
import { Empty, Waiting, Words } from "./states";

/** Shows its content once there is a service to look at, and until then says why there is none. */
export function WithService({ children, unstarted }: { children: ReactNode; unstarted?: boolean }) {
  const { access, status } = useDraft();
  const service = status?.service;
  const explained = (title: string, text: string) => (
    <div className="card">
      <Empty icon={Unplug} title={title}>
        <Words text={text} />
      </Empty>
    </div>
  );
  if (!access.has_service) {
    return explained(
      "This page needs a running service",
      "The console is working on the folder alone. `rejoinder dev APP` starts Kafka, a worker and the console together. To reach a cluster, add `--brokers`.",
    );
  }
  if (!service || (service.state === "connecting" && service.version === null))
    return <Waiting>Reaching the service…</Waiting>;
  if (service.state === "unreachable")
    return explained("The service cannot be reached", `${service.message}. The console keeps trying.`);
  if (service.state === "not started" && !unstarted) {
    return explained("This application has not run here yet", "Start it with `rejoinder worker APP`.");
  }
  return children;
}

const SPANS: [string, string][] = [
  ["1h", "the last hour"],
  ["1d", "the last day"],
  ["7d", "the last 7 days"],
  ["30d", "the last 30 days"],
  ["all", "all that Kafka keeps"],
];

/** How far back answers that replay the source topics read, with the control that sets it. */
export function useSince(): [string, ReactNode] {
  const [since, setSince] = useState(sessionStorage.getItem("rejoinder.since") ?? "7d");
  const choose = (span: string) => {
    sessionStorage.setItem("rejoinder.since", span);
    setSince(span);
  };
  return [since, <Select label="How far back to look" value={since} options={SPANS} onChange={choose} />];
}
