import { useState } from "react";
import { EXPIRE, MATCH, MatchInput } from "../blocks/forms";
import { useDraft } from "../draft";
import { Dialog, Labelled, whyNotAName } from "../parts/controls";
import type { Mapping } from "../types";
import { unlessEmpty } from "../values";

export function NewCorrelation({ onClose, onCreated }: { onClose: () => void; onCreated: (name: string) => void }) {
  const draft = useDraft();
  const [name, setName] = useState("");
  const [match, setMatch] = useState<Mapping>({});
  const [expire, setExpire] = useState("1d");
  const trouble = whyNotAName(
    name,
    draft.all("correlations").map((declared) => declared.name),
  );
  const create = () => {
    draft.set("correlations", name, { match, expire });
    onCreated(name);
    onClose();
  };
  return (
    <Dialog
      title="New correlation set"
      onClose={onClose}
      onSubmit={create}
      buttons={
        <button className="primary" disabled={!!trouble || !unlessEmpty(match)}>
          Create
        </button>
      }
    >
      <Labelled label="Name" help={name && trouble}>
        <input
          aria-label="Name"
          data-first
          placeholder="Order"
          value={name}
          onChange={(event) => setName(event.target.value)}
        />
      </Labelled>
      <Labelled label={MATCH}>
        <MatchInput match={match} onChange={setMatch} />
      </Labelled>
      <Labelled label={EXPIRE[0]} help={EXPIRE[1]}>
        <input aria-label={EXPIRE[0]} required value={expire} onChange={(event) => setExpire(event.target.value)} />
      </Labelled>
    </Dialog>
  );
}
