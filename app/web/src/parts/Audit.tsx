import { useState } from "react";
import { useApi, withQuery } from "../api";
import { count, moment } from "../format";
import { eventLink, storyLink } from "../route";
import type { Envelope } from "../types";
import { Attributes } from "./Attributes";
import { Caveats, useSince } from "./service";
import { Loaded, Notice } from "./states";

interface Difference {
  how: "false" | "missed";
  response: Envelope;
  rule: string | null;
  session: string | null;
  late: { type: string; id: string; time: string; lag: string }[];
}

interface Findings {
  until: string;
  responses: number;
  late_events: number;
  false: number;
  missed: number;
  lateness: Record<string, string>;
  differences: Difference[];
  caveats: string[];
}

const LATE_EVENTS_SHOWN = 3;

/** It runs only when asked, since it reads the sources from their beginning. */
export function Audit() {
  const [since, sinceControl] = useSince();
  const [isWanted, setWanted] = useState(false);
  const query = useApi<Findings>(withQuery("audit", { since }), { enabled: isWanted });
  return (
    <div className="stack scrolling">
      <div className="row wrap">
        <span>Did late events make a response false, or cost one, in</span>
        {sinceControl}
        <button disabled={query.isFetching} onClick={() => (isWanted ? query.refetch() : setWanted(true))}>
          Run an audit
        </button>
      </div>
      {isWanted && (
        <Loaded query={query} waiting="Replaying the past in its true order…">
          {(found) => (
            <>
              <h2 role="status">
                {found.differences.length ? `${found.false} false, and ${found.missed} missed` : "None false or missed"}
              </h2>
              <p className="quiet">
                Up to {moment(found.until)}, the service sent {count(found.responses, "response")} and had{" "}
                {count(found.late_events, "late event")}.
              </p>
              <Caveats caveats={found.caveats} />
              {Object.entries(found.lateness).map(([source, lateness]) => (
                <Notice
                  key={source}
                >{`With a lateness of ${lateness}, these events of the source \`${source}\` would have been on time. \`rejoinder audit APP --correct\` writes corrections.`}</Notice>
              ))}
              {found.differences.length > 0 && (
                <div className="card rows">
                  {found.differences.toReversed().map((difference, n) => (
                    <DifferenceRow key={n} difference={difference} />
                  ))}
                </div>
              )}
            </>
          )}
        </Loaded>
      )}
    </div>
  );
}

function DifferenceRow({ difference: { how, response, rule, session, late } }: { difference: Difference }) {
  return (
    <div className="stack tight">
      <div>
        <span className={how === "false" ? "badge error" : "badge warning"}>{how}</span>{" "}
        <time className="quiet">{moment(response.time)}</time> <b>{response.type}</b>{" "}
        <Attributes data={response.data} />
        {rule && (session === null ? rule : <a href={storyLink(rule, session, response.time)}>{rule}</a>)}
      </div>
      {late.slice(0, LATE_EVENTS_SHOWN).map((event, n) => (
        <div key={n} className="quiet">
          <a href={eventLink(event)}>{event.type}</a> of {moment(event.time)} lagged by {event.lag}.
        </div>
      ))}
      {late.length > LATE_EVENTS_SHOWN && (
        <small>And {count(late.length - LATE_EVENTS_SHOWN, "more late event")}.</small>
      )}
      {!late.length && <small>No late event is known behind it. Look at the dead letters.</small>}
    </div>
  );
}
