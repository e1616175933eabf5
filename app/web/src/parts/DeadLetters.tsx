import { useApi } from "../api";
import { moment } from "../format";
import { useKept } from "../kept";
import { eventLink, link } from "../route";
import { Attributes, holds, inWords } from "./Attributes";
import { Empty, Loaded, Words } from "./states";

interface DeadLetter {
  position: string;
  time: string;
  reason: string;
  origin: Record<string, unknown>;
  value: string;
}

export function DeadLetters() {
  const [sought, setSought] = useKept("dead-letters.filter", "");
  const query = useApi<DeadLetter[]>("dead-letters", { every: 2000 });
  const matches = ({ time, reason, origin, value }: DeadLetter) =>
    holds([moment(time), reason.replaceAll("`", ""), inWords(origin), value], sought);
  return (
    <>
      <div className="row wrap">
        <input
          type="search"
          aria-label="Filter"
          placeholder="Filter by reason, rule or value"
          size={32}
          value={sought}
          onChange={({ target }) => setSought(target.value)}
        />
        {sought.trim() && <a href={link("sessions", "", sought.trim())}>Search the past for this value</a>}
      </div>
      <div className="card rows scrolling">
        <Loaded query={query}>
          {(letters) =>
            letters.some(matches) ? (
              letters.filter(matches).map((letter) => <Letter key={letter.position} letter={letter} />)
            ) : letters.length ? (
              <Empty title="No recent dead letter matches" />
            ) : (
              <Empty title="No dead letters">
                A record that cannot be read, or a step that cannot be done, is listed here.
              </Empty>
            )
          }
        </Loaded>
      </div>
    </>
  );
}

function Letter({ letter: { time, reason, origin, value } }: { letter: DeadLetter }) {
  return (
    <div className="stack tight">
      <div>
        <time className="quiet">{moment(time)}</time> <Words text={reason} />
      </div>
      <Attributes data={origin} />
      {value && <pre>{value}</pre>}
      {"source" in origin && <small>The record reached no rule.</small>}
      {!!origin.cause && (
        <a href={eventLink({ id: String(origin.cause), time: String(origin.time) })}>
          What the rules did with its cause
        </a>
      )}
    </div>
  );
}
