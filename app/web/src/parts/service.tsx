// What the pages about the running service share.

import { Unplug } from "lucide-react";
import type { ReactNode } from "react";
import { useDraft } from "../draft";
import { sentence } from "../format";
import { useKept } from "../kept";
import { Select } from "./controls";
import { Empty, Notice, Waiting, Words } from "./states";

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
  const isOutdated = service.state === "stale" || service.state === "stalled";
  return (
    <>
      {isOutdated && <Notice tone="warning">{`${sentence(service.message)}, so this may be out of date.`}</Notice>}
      {children}
    </>
  );
}

/** Says so while a deploy builds state from history; with a `name`, only if that is among what it builds. */
export function Warming({ name }: { name?: string }) {
  const warming = useDraft().status?.service?.warming;
  if (!warming || (name && !warming.names.includes(name))) return null;
  const names = `\`${warming.names.join("`, `")}\``;
  return (
    <Notice>{`Version ${warming.version} takes effect once ${names} has learned from history: ${warming.progress}.`}</Notice>
  );
}

export function Caveats({ caveats }: { caveats: string[] }) {
  return caveats.map((caveat) => (
    <Notice key={caveat} tone="warning">
      {sentence(caveat)}
    </Notice>
  ));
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
  const [since, choose] = useKept("since", "7d");
  return [since, <Select label="How far back to look" value={since} options={SPANS} onChange={choose} />];
}
