import { RefreshCw, Search } from "lucide-react";
import { useState } from "react";
import { useApi, withQuery } from "../api";
import { count, moment } from "../format";
import { Attributes } from "../parts/Attributes";
import { Heading, IconButton, Select, Switch } from "../parts/controls";
import { useSince, WithService } from "../parts/service";
import { Empty, Loaded, Notice } from "../parts/states";
import { PatternGraph } from "../patterns/PatternGraph";
import { nodesOf, patternOfRule } from "../patterns/wiring";
import { go, link } from "../route";
import { type Lights, lightsAt } from "../trial/lights";
import { Player } from "../trial/Player";
import type { Envelope, Mapping, Story } from "../types";
import { asMapping } from "../values";

interface Session {
  correlation: string;
  key: string;
  state: string;
  last: string;
  rules: string[];
  events: number | null;
  next_timer: string | null;
}

interface Found {
  found: number;
  events: Envelope[];
  sessions: Session[];
  linked: Session[];
}

interface Explanation extends Story {
  rule: Mapping;
  patterns: Mapping;
  siblings: string[];
}

/** The route is a rule and a key, or nothing and a value to search for. */
export function Sessions({ route: [rule, key = ""] }: { route: string[] }) {
  if (rule) return <SessionPage key={JSON.stringify([rule, key])} rule={rule} sessionKey={key} />;
  return (
    <div className="page">
      <Heading title="Sessions" about="A session holds the events that belong together, such as those of one order." />
      <WithService>
        <SessionSearch key={key} value={key} />
      </WithService>
    </div>
  );
}

function SessionSearch({ value }: { value: string }) {
  const [since, sinceControl] = useSince();
  const [typed, setTyped] = useState(value);
  const [part, setPart] = useState(false);
  const latest = useApi<Session[]>("sessions", { enabled: !value });
  const search = useApi<Found>(withQuery("search", { value, part, since }), { enabled: !!value });
  const submit = () =>
    typed.trim() === value ? (value ? search : latest).refetch() : go("sessions", "", typed.trim());
  return (
    <>
      <form className="row wrap" role="search" action={() => void submit()}>
        <input
          type="search"
          className="grow"
          aria-label="Value"
          placeholder="Any value of an event: an order number, a name, a host…"
          autoFocus
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
        {sinceControl}
        <Switch label="Also inside text" on={part} onChange={setPart} />
        <button className="primary">
          <Search size={15} aria-hidden /> Search
        </button>
      </form>
      {value ? (
        <Loaded query={search} waiting="Searching the past…">
          {(found) => (
            <>
              {!found.found && (
                <Empty icon={Search} title={`No event holds ${value}`}>
                  Look further back, or also inside text.
                </Empty>
              )}
              <SessionTable title="Sessions with this value" sessions={found.sessions.toReversed()} />
              <SessionTable title="Sessions that share an event with them" sessions={found.linked.toReversed()} />
              {found.found > 0 && <EventTable found={found} />}
            </>
          )}
        </Loaded>
      ) : (
        <Loaded query={latest}>
          {(sessions) =>
            sessions.length ? (
              <SessionTable title="Latest sessions" sessions={sessions} />
            ) : (
              <Empty title="No session is open">Search by a value to find one that has ended.</Empty>
            )
          }
        </Loaded>
      )}
    </>
  );
}

function SessionTable({ title, sessions }: { title: string; sessions: Session[] }) {
  if (!sessions.length) return null;
  const isCounted = sessions[0].events !== null;
  return (
    <section className="stack" aria-label={title}>
      <h2>{title}</h2>
      <div className="card">
        <table>
          <thead>
            <tr>
              <th>Session</th>
              <th>Correlation set</th>
              <th>State</th>
              <th>Last event</th>
              <th>{isCounted ? "Events" : "Next timer"}</th>
            </tr>
          </thead>
          <tbody>
            {sessions.map(({ correlation, key, state, last, rules, events, next_timer }, n) => (
              <tr key={n}>
                <td>
                  <a href={link("sessions", rules[0], key)}>{key}</a>
                </td>
                <td>{correlation}</td>
                <td>
                  <span className={state === "open" ? "badge good" : "badge"}>{state}</span>
                </td>
                <td>
                  <time>{moment(last)}</time>
                </td>
                <td>{events ?? (next_timer && <time>{moment(next_timer)}</time>)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}

function EventTable({ found: { found, events } }: { found: Found }) {
  return (
    <section className="stack" aria-label="Events">
      <h2>{found > events.length ? `The last ${events.length} of ${count(found, "event")}` : count(found, "event")}</h2>
      <div className="card">
        <table>
          <tbody>
            {events.toReversed().map((event, n) => (
              <tr key={n}>
                <td>
                  <time>{moment(event.time)}</time>
                </td>
                <td className="whole">{event.type}</td>
                <td>
                  <Attributes data={event.data} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}

function SessionPage({ rule, sessionKey: key }: { rule: string; sessionKey: string }) {
  const [since, sinceControl] = useSince();
  const query = useApi<Explanation>(withQuery("explain", { rule, key, since }));
  const siblings = query.data?.siblings ?? [];
  return (
    <div className="workbench">
      <Heading
        title={key}
        about={`As the rule ${rule} saw it. Times are in UTC.`}
        back={[link("sessions"), "all sessions"]}
      >
        {siblings.length > 1 && (
          <Select label="Rule" value={rule} options={siblings} onChange={(other) => go("sessions", other, key)} />
        )}
        {sinceControl}
        <IconButton icon={RefreshCw} label="Look again" disabled={query.isFetching} onClick={() => query.refetch()} />
      </Heading>
      <WithService>
        <Loaded query={query} waiting="Replaying the past…">
          {(found) =>
            found.steps.length ? (
              <Explained found={found} />
            ) : (
              <Empty title={`No event of ${key} reached ${rule}`}>Look further back.</Empty>
            )
          }
        </Loaded>
      </WithService>
    </div>
  );
}

function verdictOf({ steps }: Story, pattern: Mapping, lights: Lights): string {
  const responses = steps.flatMap((step) => step.responses);
  if (responses.length) return `The rule responded with ${[...new Set(responses.map(({ type }) => type))].join(", ")}.`;
  const names = (test: (name: string) => boolean) =>
    Object.keys(nodesOf(pattern))
      .filter(test)
      .map((name) => `\`${name}\``)
      .join(", ");
  const state = (name: string) => lights.get(name)?.state;
  const ports = (name: string) => [...(lights.get(name)?.ports.keys() ?? [])].join();
  const reasons = [
    ["Fired without making an event", names((name) => state(name) === "fired")],
    ["Held back", names((name) => ["silenced", "at its limit"].includes(state(name) ?? ""))],
    ["Still running", names((name) => state(name) === "running")],
    ["Stopped in time", names((name) => ports(name) === "stopped")],
    ["Condition not met", names((name) => ports(name) === "false")],
    ["Never activated", names((name) => !ports(name) && !state(name) && !("signal" in nodesOf(pattern)[name]))],
  ];
  return ["The rule has not responded.", ...reasons.flatMap(([why, nodes]) => (nodes ? `${why}: ${nodes}.` : []))].join(
    " ",
  );
}

function Explained({ found }: { found: Explanation }) {
  const last = found.steps.length - 1;
  const [position, setPosition] = useState(Infinity);
  const index = Math.min(position, last);
  const findPattern = (name: string) => asMapping(found.patterns[name]);
  const pattern = patternOfRule(found.rule, findPattern);
  const verdict = <Notice>{verdictOf(found, pattern, lightsAt(found.steps, last, pattern))}</Notice>;
  const player = <Player story={found} index={index} onIndex={(to) => setPosition(to === last ? Infinity : to)} />;
  if (!pattern.nodes)
    return (
      <div className="canvas">
        {verdict}
        {player}
      </div>
    );
  return (
    <div className="bench">
      <div className="canvas">
        {verdict}
        <PatternGraph pattern={pattern} findPattern={findPattern} lights={lightsAt(found.steps, index, pattern)} />
        <div className="legend">
          <span data-light="now">activated in this step</span>
          <span data-light="active">still active</span>
          <span>not active</span>
        </div>
      </div>
      <aside className="story" aria-label="Timeline">
        {player}
      </aside>
    </div>
  );
}
