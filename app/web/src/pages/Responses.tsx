import { Pause, Play, X } from "lucide-react";
import { type ComponentType, useState } from "react";
import { useApi, withQuery } from "../api";
import { moment } from "../format";
import { useKept } from "../kept";
import { Attributes, holds, inWords } from "../parts/Attributes";
import { Audit } from "../parts/Audit";
import { Heading, IconButton } from "../parts/controls";
import { DeadLetters } from "../parts/DeadLetters";
import { useSince, WithService } from "../parts/service";
import { Empty, Loaded, Notice, Words } from "../parts/states";
import { eventLink, link, storyLink } from "../route";
import type { Envelope } from "../types";

interface Response extends Envelope {
  position: string;
  sink: string;
  rule: string | null;
  session: string | null;
  version: number | null;
  causes: string[];
  late: boolean;
}

interface Link {
  event: Envelope | null;
  id: string | null;
  rule: string | null;
  key: string | null;
  causes: Link[];
}

const TABS: [path: string, title: string, content: ComponentType][] = [
  ["", "Responses", Stream],
  ["dead-letters", "Dead letters", DeadLetters],
  ["audit", "Audit", Audit],
];

export function Responses({ route: [wanted] }: { route: string[] }) {
  const [tab, , Content] = TABS.find(([path]) => path === wanted) ?? TABS[0];
  return (
    <div className="page full">
      <Heading title="Responses" about="What the running service has sent, newest first. Times are in UTC.">
        <nav className="tabs" aria-label="Kinds">
          {TABS.map(([path, title]) => (
            <a key={path} href={link("responses", path)} aria-current={path === tab ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
      </Heading>
      <WithService>
        <Content />
      </WithService>
    </div>
  );
}

function Stream() {
  const [isPaused, setPaused] = useState(false);
  const [sought, setSought] = useKept("responses.filter", "");
  const [open, setOpen] = useKept<Response | null>("responses.open", null);
  const query = useApi<Response[]>("responses", { every: isPaused ? undefined : 1000 });
  const matches = ({ time, type, rule, session, data }: Response) =>
    holds([moment(time), type, rule, inWords(data), session], sought);
  return (
    <>
      <div className="row">
        <input
          type="search"
          aria-label="Filter"
          placeholder="Filter by type, rule or value"
          size={32}
          value={sought}
          onChange={({ target }) => setSought(target.value)}
        />
        <button onClick={() => setPaused(!isPaused)}>
          {isPaused ? <Play size={15} aria-hidden /> : <Pause size={15} aria-hidden />} {isPaused ? "Follow" : "Pause"}
        </button>
      </div>
      <div className="split">
        <div className="card scrolling">
          <Loaded query={query}>
            {(responses) =>
              !responses.some(matches) ? (
                <Empty title={responses.length ? "No recent response matches" : "No responses yet"}>
                  {!responses.length && (
                    <Words text="They appear here as they are sent. `rejoinder publish APP FILE --shift-to-now` plays events in." />
                  )}
                </Empty>
              ) : (
                <table>
                  <thead>
                    <tr>
                      <th>Time</th>
                      <th>Response</th>
                      <th>Rule</th>
                      <th>Attributes</th>
                    </tr>
                  </thead>
                  <tbody>
                    {responses.filter(matches).map((response) => (
                      <tr
                        key={response.position}
                        className="openable"
                        aria-current={response.position === open?.position}
                        onClick={() => setOpen(response)}
                      >
                        <td>
                          <time>{moment(response.time)}</time>
                        </td>
                        <td>
                          <button className="add">{response.type}</button>
                        </td>
                        <td className="whole">{response.rule}</td>
                        <td className="brief">
                          <Attributes data={response.data} />
                        </td>
                      </tr>
                    ))}
                  </tbody>
                </table>
              )
            }
          </Loaded>
        </div>
        {open && <Detail key={open.position} response={open} onClose={() => setOpen(null)} />}
      </div>
    </>
  );
}

function Detail({ response, onClose }: { response: Response; onClose: () => void }) {
  const [since, sinceControl] = useSince();
  const { id, time, rule, session, sink, version, causes } = response;
  const chain = useApi<Link | null>(withQuery("causes", { id, time, since }), { enabled: !!rule });
  const key = session ?? chain.data?.key;
  return (
    <aside className="card scrolling stack" aria-label="The response">
      <div className="row">
        <h2>{response.type}</h2>
        <IconButton icon={X} label="Close" autoFocus onClick={onClose} />
      </div>
      <Attributes data={response.data} />
      <p className="quiet">
        {rule ? `Made by ${rule}` : "Passed on as it came"}
        {session !== null && ` in the session ${session}`}
        {version && `, version ${version}`}, at {moment(response.time)}, for the sink {sink}. Its id is {id}.
      </p>
      {response.late && <p>One of its causes came late.</p>}
      {rule && key !== undefined && (
        <a className="button primary" href={storyLink(rule, key, time)}>
          Explain step by step
        </a>
      )}
      <a href={eventLink(response)}>What the rules did with it</a>
      {rule && (
        <>
          <div className="row">
            <h3>Caused by</h3>
            {sinceControl}
          </div>
          <Loaded query={chain} waiting="Replaying the past…">
            {(found) =>
              found?.causes.length ? (
                <Causes links={found.causes} />
              ) : causes.length ? (
                <Notice tone="warning">{`A replay of that time does not give this response; look further back. Its record names the events ${causes.join(", ")}.`}</Notice>
              ) : (
                <p className="quiet">No single event: it came from time passing, or from an object's value.</p>
              )
            }
          </Loaded>
        </>
      )}
    </aside>
  );
}

function Causes({ links }: { links: Link[] }) {
  return (
    <ol className="causes">
      {links.map(({ event, id, rule, key, causes }, n) => (
        <li key={n}>
          {event ? (
            <>
              <a href={eventLink(event)} title="What the rules did with it">
                <b>{event.type}</b>
              </a>{" "}
              <time className="quiet">{moment(event.time)}</time>
              <div>
                <Attributes data={event.data} />
              </div>
            </>
          ) : (
            <span className="quiet">The event {id}, which a replay of this time does not have</span>
          )}
          {rule && (
            <small>
              made by <a href={storyLink(rule, key, event?.time)}>{rule}</a>
            </small>
          )}
          {causes.length > 0 && <Causes links={causes} />}
        </li>
      ))}
    </ol>
  );
}
