import { useMutation } from "@tanstack/react-query";
import { CircleCheck, Rocket } from "lucide-react";
import { useState } from "react";
import { call, useApi } from "../api";
import { useDraft } from "../draft";
import { moment, sentence } from "../format";
import { Backtest } from "../parts/Backtest";
import { Heading, Switch } from "../parts/controls";
import { Differences } from "../parts/Differences";
import { SaveDialog } from "../parts/DraftBar";
import { errorsIn, Findings } from "../parts/Findings";
import { Hindrances, hindrancesIn } from "../parts/Hindrances";
import { WithService } from "../parts/service";
import { Empty, Loaded, Notice, Words } from "../parts/states";
import { go, link } from "../route";
import type { FileDifference } from "../types";

interface Version {
  number: number;
  author: string;
  time: string;
  message: string;
  instant: string | null;
  in_effect: boolean;
  skipped: boolean;
  obstacle: string;
  warming: string;
  shortfall: string;
}

interface Preview {
  base: number;
  revision: string;
  changes: { verb: string; noun: string; name: string; note: string }[];
  losses: Record<string, string>;
  obstacles: string[];
  differences: FileDifference[];
}

const TONES: Record<string, string> = { added: "good", enabled: "good", removed: "error", reset: "warning" };

export function Versions({ route: [back] }: { route: string[] }) {
  return (
    <div className="page">
      <Heading title="Versions" about="A deploy takes effect at one instant on every partition, with no restart." />
      <WithService unstarted>
        <Deploying version={Number(back) || undefined} />
      </WithService>
    </div>
  );
}

function Deploying({ version }: { version?: number }) {
  const draft = useDraft();
  const [isSaving, setSaving] = useState(false);
  const writing = useState(""); // it outlasts the comparison, which begins again when someone else deploys
  const history = useApi<Version[]>("versions", { every: 1500 });
  const latest = history.data?.[0];
  const errors = errorsIn(draft.outline.findings);
  const { saves } = draft.access;
  const isUnsaved = saves && draft.outline.differences.length > 0;
  const deployed = async () => {
    if (!saves && !version) draft.discard();
    writing[1]("");
    await history.refetch();
    go("versions");
  };
  const candidate = () => {
    if (!version && isUnsaved) {
      return (
        <Empty icon={Rocket} title="You have edits that are not saved">
          <p>A deploy takes the saved files.</p>
          <button className="primary" onClick={() => setSaving(true)}>
            Save them…
          </button>
        </Empty>
      );
    }
    if (!version && hindrancesIn(draft)) return <Hindrances />;
    if (!version && errors.length) return <Findings findings={errors} placed />;
    const stamp = `${latest?.number} ${draft.outline.revision}`;
    return (
      history.data && (
        <Candidate
          key={`${version} ${stamp}`}
          version={version}
          stamp={stamp}
          writing={writing}
          onDeployed={deployed}
        />
      )
    );
  };

  return (
    <>
      <section className="card stack padded" aria-label="What would change">
        <div className="row">
          <h2>
            {version ? `Roll back to version ${version}` : saves ? "Deploy the saved files" : "Deploy your edits"}
          </h2>
          {version && <a href={link("versions")}>Cancel</a>}
          {!version && !saves && draft.undo && (
            <button className="plain error" onClick={() => confirm("Discard all edits?") && draft.discard()}>
              Discard all edits
            </button>
          )}
        </div>
        {candidate()}
      </section>
      <h2>History</h2>
      <div className="card">
        <Loaded query={history}>
          {(versions) =>
            versions.length ? (
              <table aria-label="History">
                <thead>
                  <tr>
                    <th>Version</th>
                    <th>Message</th>
                    <th>By</th>
                    <th>Deployed</th>
                    <th>Holds for events from</th>
                    <th />
                  </tr>
                </thead>
                <tbody>
                  {versions.map(({ number, author, time, message, instant, in_effect, skipped, ...state }) => (
                    <tr key={number}>
                      <td>{number}</td>
                      <td>{message}</td>
                      <td>{author}</td>
                      <td>
                        <time>{moment(time)}</time>
                      </td>
                      <td>
                        {instant ? <time>{moment(instant)}</time> : number === 1 && "the start"}
                        {skipped
                          ? "never: it was skipped"
                          : state.obstacle && `It waits in a worker: ${state.obstacle}.`}
                        {state.warming && <div className="quiet">Warming from history: {state.warming}.</div>}
                        {state.shortfall && <div className="warning">{sentence(state.shortfall)}</div>}
                      </td>
                      <td className="whole">
                        {number === latest?.number ? (
                          <span className={in_effect ? "badge good" : "badge warning"}>
                            {in_effect ? "in effect" : state.warming ? "warming" : "taking effect"}
                          </span>
                        ) : (
                          <a href={link("versions", String(number))}>{draft.mayEdit() ? "Roll back…" : "Compare"}</a>
                        )}
                      </td>
                    </tr>
                  ))}
                </tbody>
              </table>
            ) : (
              <Empty title="No version yet">The first deploy, or the first worker to start, stores one.</Empty>
            )
          }
        </Loaded>
      </div>
      {isSaving && <SaveDialog onClose={() => setSaving(false)} />}
    </>
  );
}

function Candidate({
  version,
  stamp,
  writing: [message, setMessage],
  onDeployed,
}: {
  version?: number;
  stamp: string;
  writing: [string, (message: string) => void];
  onDeployed: () => Promise<void>;
}) {
  const draft = useDraft();
  const candidate = { version, edits: version ? [] : draft.edits };
  const preview = useApi<Preview>("preview", { body: candidate, stamp });
  const [reset, setReset] = useState<string[]>([]);
  const deploying = useMutation({
    mutationFn: ({ base, revision }: Preview) => call("deploy", { ...candidate, base, revision, message, reset }),
    onSuccess: onDeployed,
  });
  return (
    <Loaded query={preview} waiting="Comparing…">
      {(found) =>
        !found.changes.length && !found.differences.length ? (
          <Empty icon={CircleCheck} title="Nothing to deploy">
            The service runs exactly {version ? "that version's" : "these"} files.
          </Empty>
        ) : (
          <>
            <ul className="changes">
              {found.changes.map(({ verb, noun, name, note }, n) => (
                <li key={n}>
                  <span className={`badge ${TONES[verb] ?? ""}`}>{verb}</span> {noun} <b>{name}</b>{" "}
                  <span className={note.includes("deleted") ? "warning" : "quiet"}>
                    <Words text={note} />
                  </span>
                </li>
              ))}
            </ul>
            <details open>
              <summary>The lines that change</summary>
              <Differences files={found.differences} />
            </details>
            {found.base > 0 && <Backtest candidate={candidate} />}
            {found.obstacles.map((obstacle) => (
              <Notice key={obstacle} tone="error">
                {sentence(obstacle)}
              </Notice>
            ))}
            {Object.entries(found.losses).map(([name, why]) => (
              <Notice key={name} tone="warning">
                <Words text={`\`${name}\` would lose its state: ${why}.`} />
                <Switch
                  label={`Build ${name} again from history`}
                  on={reset.includes(name)}
                  onChange={(on) => setReset(on ? [...reset, name] : reset.filter((other) => other !== name))}
                />
              </Notice>
            ))}
            {deploying.error && <Notice tone="error">{sentence(deploying.error.message)}</Notice>}
            {draft.mayEdit() && (
              <div className="row">
                <input
                  className="grow"
                  aria-label="Message"
                  placeholder="Why this change? It is kept in the history."
                  maxLength={500}
                  value={message}
                  onChange={({ target }) => setMessage(target.value)}
                />
                <button
                  className="primary"
                  disabled={
                    deploying.isPending || found.obstacles.length > 0 || reset.length < Object.keys(found.losses).length
                  }
                  onClick={() => deploying.mutate(found)}
                >
                  <Rocket size={15} aria-hidden /> {version ? "Roll back" : "Deploy"}
                </button>
              </div>
            )}
          </>
        )
      }
    </Loaded>
  );
}
