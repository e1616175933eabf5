// What keeps a draft from being saved or deployed, beside the errors that `check` finds.

import { type Draft, useDraft } from "../draft";
import { link } from "../route";
import type { Clash } from "../types";
import { Notice } from "./states";

export const hindrancesIn = (draft: Draft) => draft.unreadable.length + draft.outline.clashes.length;

function Side({ who, text, onKeep }: { who: string; text: string | null; onKeep: () => void }) {
  return (
    <div className="stack">
      <b>{who}</b>
      {text === null ? <span className="quiet">Removed, or given another name</span> : <pre>{text}</pre>}
      <button type="button" onClick={onKeep}>
        Keep {who.toLowerCase()}
      </button>
    </div>
  );
}

function Choice({ clash: { id, name, path, mine, theirs } }: { clash: Clash }) {
  const draft = useDraft();
  const place = [name, ...path].join(" › ");
  return (
    <section className="card stack padded clash" aria-label={`Clash in ${place}`}>
      <p>
        While you edited <b>{place}</b>, someone else changed it too.
      </p>
      <div className="halves">
        <Side who="Yours" text={mine} onKeep={() => draft.change([{ clash: id, keep: "mine" }])} />
        <Side who="Theirs" text={theirs} onKeep={() => draft.change([{ clash: id, keep: "theirs" }])} />
      </div>
    </section>
  );
}

export function Hindrances({ onFollow }: { onFollow?: () => void }) {
  const draft = useDraft();
  return (
    <>
      {draft.unreadable.map(({ section, name, why }) => (
        <Notice key={`${section}/${name}`} tone="error">
          <a href={link("editor", section, name)} onClick={onFollow}>
            {name}
          </a>
          {`: ${why}.`}
        </Notice>
      ))}
      {draft.outline.clashes.map((clash) => (
        <Choice key={clash.id} clash={clash} />
      ))}
    </>
  );
}
