import { useApi, withQuery } from "../api";
import { moment } from "../format";
import { Attributes } from "../parts/Attributes";
import { Heading } from "../parts/controls";
import { Caveats, useSince, WithService } from "../parts/service";
import { Empty, Loaded, Words } from "../parts/states";
import { eventLink, link, storyLink } from "../route";
import type { Envelope } from "../types";

interface Reader {
  name: string;
  key: string | null;
  notes: string[];
  responses: Envelope[];
  unsure?: boolean;
}

interface Readers {
  event: Envelope;
  rules: Reader[];
  caveats: string[];
}

/** What each rule did with one event. */
export function Event({ route: [id = "", time] }: { route: string[] }) {
  const [since, sinceControl] = useSince();
  const query = useApi<Readers | null>(withQuery("readers", { id, time, since }));
  return (
    <div className="page">
      <Heading
        title={query.data?.event.type ?? "An event"}
        about="Every rule that could have read it, and what each did."
        back={[link("sessions"), "the search"]}
      >
        {sinceControl}
      </Heading>
      <WithService>
        <Loaded query={query} waiting="Replaying the past…">
          {(found) =>
            found ? (
              <>
                <div className="card padded stack tight">
                  <Attributes data={found.event.data} />
                  <small>
                    At {moment(found.event.time)} UTC. Its id is {id}.
                  </small>
                </div>
                <Caveats caveats={found.caveats} />
                <div className="card rows">
                  {found.rules.map((rule) => (
                    <ReaderRow key={rule.name} rule={rule} time={found.event.time} />
                  ))}
                  {!found.rules.length && <Empty title={`No rule reads ${found.event.type}`} />}
                </div>
              </>
            ) : (
              <Empty title={`A replay of that time has no event ${id}`}>Look further back.</Empty>
            )
          }
        </Loaded>
      </WithService>
    </div>
  );
}

function ReaderRow({ rule: { name, key, notes, responses, unsure }, time }: { rule: Reader; time: string }) {
  return (
    <section className="stack tight" aria-label={name}>
      <div className="row wrap">
        <h2>
          {name}{" "}
          <span className={responses.length ? "badge good" : "badge"}>
            {responses.length ? "responded" : unsure ? "may have responded" : "did not respond"}
          </span>
        </h2>
        {key !== null && <a href={storyLink(name, key, time)}>Explain step by step</a>}
      </div>
      {notes.map((note, n) => (
        <div key={n} className="quiet">
          <Words text={note} />
        </div>
      ))}
      {responses.map((response, n) => (
        <div key={n}>
          <a href={eventLink(response)}>→ {response.type}</a> <Attributes data={response.data} />
        </div>
      ))}
    </section>
  );
}
