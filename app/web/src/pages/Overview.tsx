import { type Edge, Handle, MarkerType, type Node, type NodeProps, Position } from "@xyflow/react";
import { Database, ListChecks, LogIn, LogOut, Map } from "lucide-react";
import type { ReactNode } from "react";
import { useDraft } from "../draft";
import { compact, count, duration, sentence } from "../format";
import { Heading } from "../parts/controls";
import { Findings } from "../parts/Findings";
import { type Box, Graph } from "../parts/Graph";
import { Warming } from "../parts/service";
import { Empty, Notice, Words } from "../parts/states";
import { Workers } from "../parts/Workers";
import { link } from "../route";
import type { ProcessingMap, ServiceStatus, Station } from "../types";

const ICONS = { source: LogIn, rules: ListChecks, object: Database, sink: LogOut };
const MOST_NAMED = 5;
type StationData = { station: Station; figures: string[]; pages: [name: string, href: string][] };

const rate = (perSecond: number) => `${compact(perSecond)}/s`;
const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

const isStale = (service?: ServiceStatus | null) => service?.state === "stale" || service?.state === "stalled";

function figuresOf({ kind, name, service: role }: Station, service?: ServiceStatus | null): string[] {
  const source = kind === "source" && service?.sources[name];
  if (source) {
    return [
      `${rate(source.rate)} · lag ${compact(source.lag)}`,
      `lateness ${duration(source.lateness)} · ${compact(source.late)} late`,
    ];
  }
  if (kind === "sink" && service?.sinks[name] !== undefined) return [rate(service.sinks[name])];
  return role && service?.services[role] !== undefined ? [`${duration(service.services[role])} behind`] : [];
}

function StationCard({ data: { station, figures, pages } }: NodeProps<Node<StationData>>) {
  const Icon = ICONS[station.kind];
  const caption =
    station.kind === "rules"
      ? [station.service !== "rules" && station.service, station.detail]
      : [station.kind !== "object" && station.kind, station.detail];
  const text = caption.filter(Boolean).join(" · ");
  return (
    <div className={`node station kind-${station.kind}`}>
      <Handle type="target" position={Position.Left} />
      <header>
        <Icon size={16} aria-hidden />
        <div>
          <strong title={station.name}>
            {pages.length === 1 ? <a href={pages[0][1]}>{station.name}</a> : station.name}
          </strong>
          <small title={text}>{text}</small>
        </div>
      </header>
      {pages.length > 1 &&
        pages.slice(0, MOST_NAMED).map(([name, href]) => (
          <a key={name} href={href}>
            {name}
          </a>
        ))}
      {pages.length > MOST_NAMED && <a href={link("rules")}>and {pages.length - MOST_NAMED} more</a>}
      {figures.map((line, index) => (
        <div key={index} className="figures">
          {line}
        </div>
      ))}
      <Handle type="source" position={Position.Right} />
    </div>
  );
}

const NODE_TYPES = { station: StationCard };

function MapGraph({ map }: { map: ProcessingMap }) {
  const draft = useDraft();
  const pageOf = (rule: string) => {
    const text = draft.outline.texts.find((text) => text.rules.includes(rule));
    return text ? link("editor", "files", text.file) : link("rules", rule);
  };
  const boxes = map.stations.map((station): Box => {
    const pages =
      station.kind === "object"
        ? [[station.name, link("objects", station.name)]]
        : station.rules.map((rule) => [rule, pageOf(rule)]);
    const figures = figuresOf(station, draft.status?.service);
    const rows = (pages.length > 1 ? Math.min(pages.length, MOST_NAMED + 1) : 0) + figures.length;
    const data = { station, figures, pages };
    return {
      id: station.id,
      type: "station",
      width: 208,
      height: 50 + 20 * rows + (rows ? 4 : 0),
      data,
      ariaLabel: `${station.kind} ${station.name}`,
    };
  });
  const edges = map.flows.map(({ source, target, types }): Edge => ({
    id: JSON.stringify([source, target]),
    source,
    target,
    label: types.length > 1 ? count(types.length, "type") : types[0],
    ariaLabel: types.join(", "),
    className: types.length ? "" : "unless",
    markerEnd: { type: MarkerType.ArrowClosed, color: "var(--wire)", width: 14, height: 14 },
  }));
  return <Graph label="The event processing map" boxes={boxes} edges={edges} nodeTypes={NODE_TYPES} gap={100} />;
}

function Figure({
  title,
  tone,
  href,
  about,
  children,
}: {
  title: string;
  tone?: string;
  href?: string;
  about: string;
  children: ReactNode;
}) {
  const Tag = href ? "a" : "div";
  return (
    <Tag className="card figure" href={href} title={about}>
      <small>{title}</small>
      <strong className={tone}>{children}</strong>
    </Tag>
  );
}

function Figures({ service }: { service: ServiceStatus }) {
  const sources = Object.values(service.sources);
  const isWell = service.state === "running";
  const known = (figure: string) => (service.version === null ? "–" : figure);
  return (
    <div className="figures-row" data-stale={isStale(service)}>
      <Figure
        title={service.version ? `Version ${service.version}` : "Service"}
        href={link("versions")}
        about="Whether every task reports"
        tone={isWell ? "good" : service.state === "connecting" ? "" : "error"}
      >
        {service.state === "stale" ? "Unknown" : sentence(service.state)}
      </Figure>
      <Figure title="Events in" about="Records read from the sources, over the last ten seconds">
        {known(rate(sum(sources.map((source) => source.rate))))}
      </Figure>
      <Figure
        title="Responses out"
        href={link("responses")}
        about="Records written to the sinks, over the last ten seconds"
      >
        {known(rate(sum(Object.values(service.sinks))))}
      </Figure>
      <Figure title="Lag" about="Records in the source topics that are not yet read">
        {known(compact(sum(sources.map((source) => source.lag))))}
      </Figure>
      <Figure
        title="Time is behind by"
        about="The wall clock less the slowest stage's event time. It is never below the sources' lateness."
      >
        {service.behind === null ? "–" : duration(service.behind)}
      </Figure>
      <Figure
        title="Dead letters"
        href={link("responses", "dead-letters")}
        about="Records and steps that could not be used"
        tone={service.dead_letters ? "warning" : ""}
      >
        {known(service.dead_letters.toLocaleString("en") + (service.has_more_dead_letters ? "+" : ""))}
      </Figure>
    </div>
  );
}

export function Overview() {
  const { outline, status } = useDraft();
  const service = status?.service;
  return (
    <div className="page full">
      <Heading title="Overview" about="Where events come from, which rules read them, and where responses go." />
      {service && <Figures service={service} />}
      {service?.message && service.state !== "connecting" && (
        <Notice tone="error">{`${sentence(service.message)}.${isStale(service) ? " The figures are the last that are known." : ""}`}</Notice>
      )}
      {service?.troubles.map((trouble) => (
        <Notice key={trouble} tone="warning">{`${sentence(trouble)}.`}</Notice>
      ))}
      {Object.entries(service?.sources ?? {}).map(
        ([name, source]) =>
          source.waits_for && <Notice key={name}>{`The source \`${name}\` waits for ${source.waits_for}.`}</Notice>,
      )}
      <Warming />
      {service?.state === "running" && service.held_by && (
        <p className="quiet">
          <Words text={`Event time waits for ${service.held_by}.`} />
        </p>
      )}
      {service?.state === "not started" && (
        <Notice>This application has not run here yet. Start it with `rejoinder worker APP`.</Notice>
      )}
      {!service && (
        <Notice>
          The console is working on the folder alone. For live figures, use `rejoinder dev APP` or add `--brokers`.
        </Notice>
      )}
      {service?.version && !isStale(service) && <Workers />}
      <Findings findings={outline.findings} placed />
      <div className="card map" data-stale={isStale(service)}>
        {outline.map?.stations.some((station) => station.kind === "rules") ? (
          <MapGraph map={outline.map} />
        ) : outline.map ? (
          <Empty icon={Map} title="No rule is on yet">
            <a href={link("editor")}>Draw a pattern</a>, or <a href={link("rules")}>make a rule</a>.
          </Empty>
        ) : (
          <Empty icon={Map} title="The map is drawn once the errors are mended" />
        )}
      </div>
    </div>
  );
}
