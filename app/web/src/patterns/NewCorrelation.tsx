import { useState } from "react";
import { useDraft } from "../draft";
import { Dialog, Labelled, Select, whyNotAName } from "../parts/controls";
import type { Mapping } from "../types";
import { asText, put, unlessEmpty } from "../values";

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
      <Labelled label="Events are in one session when these attributes are equal">
        {Object.entries(draft.outline.vocabulary.types).map(([type, fields]) => (
          <div key={type} className="halves">
            <span>{type}</span>
            <Select
              label={`Key of ${type}`}
              none="not in the set"
              value={asText(match[type])}
              options={fields.map((field) => field.name)}
              onChange={(attribute) => setMatch(put(match, type, unlessEmpty(attribute)))}
            />
          </div>
        ))}
      </Labelled>
      <Labelled label="Forget a session after" help="Counted from its last event: 30m, 7d, or never.">
        <input
          aria-label="Forget a session after"
          required
          value={expire}
          onChange={(event) => setExpire(event.target.value)}
        />
      </Labelled>
    </Dialog>
  );
}
