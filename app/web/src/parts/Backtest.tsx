import { useState } from "react";
import { useApi, withQuery } from "../api";
import { moment } from "../format";
import type { Envelope } from "../types";
import { Attributes } from "./Attributes";
import { Caveats, useSince } from "./service";
import { Loaded, Notice } from "./states";

interface Comparison {
  rules: Record<string, Record<string, number>>;
  sent: Record<string, number>;
  differences: { rule: string; how: string; before?: Envelope; after?: Envelope }[];
  dead_letters: { before: number; after: number };
  caveats: string[];
}

const COLUMNS = {
  before: "With the deployed rules",
  after: "With these",
  same: "Same",
  added: "Added",
  removed: "Removed",
  changed: "Changed",
};

const differing = (counts: Record<string, number>) => counts.added + counts.removed + counts.changed;

/** It runs only when asked, since it reads all the events of that time twice. */
export function Backtest({ candidate }: { candidate: object }) {
  const [since, sinceControl] = useSince();
  const [isWanted, setWanted] = useState(false);
  const query = useApi<Comparison>(withQuery("backtest", { since }), { enabled: isWanted, body: candidate });
  return (
    <section className="stack" aria-label="Backtest">
      <div className="row wrap">
        <span>What would it have done in</span>
        {sinceControl}
        <button disabled={query.isFetching} onClick={() => (isWanted ? query.refetch() : setWanted(true))}>
          Run a backtest
        </button>
      </div>
      {isWanted && (
        <Loaded query={query} waiting="Replaying the past…">
          {({ rules, sent, differences, dead_letters, caveats }) => (
            <>
              <div className="scrolling">
                <table className="numbers">
                  <thead>
                    <tr>
                      <th>Responses of</th>
                      {Object.values(COLUMNS).map((title) => (
                        <th key={title}>{title}</th>
                      ))}
                      <th title="Under the version of each moment">Sent in fact</th>
                    </tr>
                  </thead>
                  <tbody>
                    {Object.entries(rules)
                      .filter(([rule, counts]) => counts.before + counts.after + sent[rule])
                      .toSorted(([, a], [, b]) => differing(b) - differing(a))
                      .map(([rule, counts]) => (
                        <tr key={rule}>
                          <td>{rule}</td>
                          {Object.keys(COLUMNS).map((column) => (
                            <td key={column} className={counts[column] ? "" : "quiet"}>
                              {counts[column].toLocaleString("en")}
                            </td>
                          ))}
                          <td className={sent[rule] ? "" : "quiet"}>{sent[rule].toLocaleString("en")}</td>
                        </tr>
                      ))}
                  </tbody>
                </table>
              </div>
              <Caveats caveats={caveats} />
              {dead_letters.after > dead_letters.before && (
                <Notice tone="warning">{`Steps that cannot be done: ${dead_letters.after}, up from ${dead_letters.before}.`}</Notice>
              )}
              {differences.length ? (
                <details>
                  <summary>The latest responses that differ</summary>
                  {differences.toReversed().flatMap(({ before, after }, n) =>
                    [before, after].map(
                      (response, side) =>
                        response && (
                          <div key={`${n} ${side}`}>
                            <span className={side ? "badge good" : "badge error"}>
                              {side ? "would send" : "would not send"}
                            </span>{" "}
                            <time className="quiet">{moment(response.time)}</time> <b>{response.type}</b>{" "}
                            <Attributes data={response.data} />
                          </div>
                        ),
                    ),
                  )}
                </details>
              ) : (
                <p className="quiet">Both give the same responses.</p>
              )}
            </>
          )}
        </Loaded>
      )}
    </section>
  );
}
