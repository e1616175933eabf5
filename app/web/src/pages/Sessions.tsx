import { RefreshCw, Search } from "lucide-react";
import { useState } from "react";
import { useApi, withQuery } from "../api";
import { count, moment } from "../format";
import { Attributes } from "../parts/Attributes";
import { Heading, IconButton, Select, Switch } from "../parts/controls";
import { Caveats, useSince, WithService } from "../parts/service";
import { Empty, Loaded, Notice, Words } from "../parts/states";
import { PatternGraph } from "../patterns/PatternGraph";
import { nodesOf, patternOfRule } from "../patterns/wiring";
import { eventLink, go, link, storyLink } from "../route";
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
  caveats: string[];
  events: (Envelope & { waiting: boolean })[];
  dead_letters: {
    why: string;
    event: Envelope | null;
    rule: string | null;
    place: string | null;
    text: string | null;
  }[];
  sessions: Session[];
  linked: Session[];
}

interface Explanation extends Story {
  versions: Record<number, { rule: Mapping; patterns: Mapping }>;
  siblings: string[];
  until: string | null;
  waiting: number;
}

/** The route is a rule, a key and a time, or nothing and a value to search for. */
export function Sessions({ route: [rule, key = "", time] }: { route: string[] }) {
  if (rule) return <SessionPage key={JSON.stringify([rule, key, time])} rule={rule} sessionKey={key} time={time} />;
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
              <Caveats caveats={found.caveats} />
              {!found.found && !found.dead_letters.length && (
                <Empty icon={Search} title={`No event holds ${value}`}>
                  Look further back, or also inside text.
                </Empty>
              )}
              <FoundLetters letters={found.dead_letters} />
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
                  <a href={storyLink(rules[0], key)}>{key}</a>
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
                <td className="whole">
                  <a href={eventLink(event)} title="What the rules did with it">
                    {event.type}
                  </a>{" "}
                  {event.waiting && <span className="badge warning">not handled yet</span>}
                </td>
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

function FoundLetters({ letters }: { letters: Found["dead_letters"] }) {
  if (!letters.length) return null;
  return (
    <section className="stack" aria-label="Dead letters">
      <h2>{count(letters.length, "dead letter")}</h2>
      <div className="card rows">
        {letters.toReversed().map(({ why, event, rule, place, text }, n) => (
          <div key={n} className="stack tight">
            <div className="error">
              <Words text={rule ? `${rule}: ${why}` : why} />
            </div>
            {event ? (
              <div>
                <a href={eventLink(event)}>{event.type}</a> <Attributes data={event.data} />
              </div>
            ) : (
              <>
                <pre>{text}</pre>
                <small>The record {place} reached no rule.</small>
              </>
            )}
          </div>
        ))}
      </div>
    </section>
  );
}

function SessionPage({ rule, sessionKey: key, time }: { rule: string; sessionKey: string; time?: string }) {
  const [since, sinceControl] = useSince();
  const query = useApi<Explanation>(withQuery("explain", { rule, key: key || undefined, since }));
  const siblings = query.data?.siblings ?? [];
  return (
    <div className="workbench">
      <Heading
        title={key || rule}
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
              <Explained found={found} time={time} />
            ) : (
              <Empty title={`No event ${key && `of ${key} `}has reached ${rule}`}>
                {found.waiting ? progressOf(found) : "Look further back."}
              </Empty>
            )
          }
        </Loaded>
      </WithService>
    </div>
  );
}

const progressOf = ({ until, waiting }: Explanation) =>
  [
    until && `The service has come as far as ${moment(until)}.`,
    waiting && `It has yet to handle ${count(waiting, "event")} for this.`,
  ]
    .filter(Boolean)
    .join(" ");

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

function Explained({ found, time }: { found: Explanation; time?: string }) {
  const { steps, versions } = found;
  const last = steps.length - 1;
  const atThatTime = steps.filter((step) => time && [step.time, step.event?.time].includes(time));
  const opened = atThatTime.findLast((step) => step.responses.length) ?? atThatTime.at(-1);
  const [position, setPosition] = useState(opened ? steps.indexOf(opened) : Infinity);
  const index = Math.min(position, last);
  // Each step is drawn on the rule as it was then.
  const drawing = (at: number) => {
    const { rule = {}, patterns = {} } = versions[steps[Math.max(at, 0)].version!] ?? {};
    const findPattern = (name: string) => asMapping(patterns[name]);
    return { findPattern, pattern: patternOfRule(rule, findPattern) };
  };
  const { findPattern, pattern } = drawing(index);
  const newest = drawing(last).pattern;
  const verdict = <Notice>{`${verdictOf(found, newest, lightsAt(steps, last, newest))} ${progressOf(found)}`}</Notice>;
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
          <small>as in version {steps[Math.max(index, 0)].version}</small>
        </div>
      </div>
      <aside className="story" aria-label="Timeline">
        {player}
      </aside>
    </div>
  );
}
