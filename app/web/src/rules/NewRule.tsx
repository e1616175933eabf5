import { useState } from "react";
import { useDraft } from "../draft";
import { Dialog, Labelled, Select, whyNotAName } from "../parts/controls";
import { signalsOf } from "../patterns/wiring";
import { go } from "../route";
import type { Mapping } from "../types";
import { freeName } from "../values";
import { Sentence } from "./Sentence";
import { situationOf } from "./wording";

export function NewRule({ pattern, onClose }: { pattern?: string; onClose: () => void }) {
  const draft = useDraft();
  const patterns = draft.all("patterns").map((declared) => declared.name);
  const types = Object.keys(draft.outline.vocabulary.types);
  const [chosen, setChosen] = useState(pattern ?? patterns[0] ?? "");
  const [event, setEvent] = useState(types[0] ?? "");
  const [typed, setTyped] = useState<string>();
  const taken = [...draft.all("rules").map((rule) => rule.name), ...draft.outline.texts.flatMap((text) => text.rules)];
  const name =
    typed ?? freeName((chosen || `on-${event}`).replace(/(?<=[a-z\d])(?=[A-Z])/g, "-").toLowerCase(), taken, "-");
  const trouble = whyNotAName(name, taken, true);
  const create = () => {
    const then = signalsOf(draft.value("patterns", chosen)).length > 1 ? {} : [];
    const rule: Mapping = chosen ? { pattern: chosen, then } : { event, then };
    draft.set("rules", name, rule);
    go("rules", name);
  };

  return (
    <Dialog
      title="New rule"
      wide
      onClose={onClose}
      onSubmit={create}
      buttons={
        <button className="primary" disabled={!!trouble || !(chosen || event)}>
          Create
        </button>
      }
    >
      <fieldset className="choices">
        <legend>Which situation should it respond to?</legend>
        {patterns.map((other) => (
          <label key={other}>
            <input
              type="radio"
              name="pattern"
              data-first={other === chosen || undefined}
              checked={other === chosen}
              onChange={() => setChosen(other)}
            />
            <span>
              <Sentence wording={situationOf(draft, { pattern: other })} values={{}} />
              <small>{other}</small>
            </span>
          </label>
        ))}
        <label>
          <input
            type="radio"
            name="pattern"
            aria-label="Each event of one type"
            checked={!chosen}
            onChange={() => setChosen("")}
          />
          <span className="row">
            Each event of the type
            <Select
              label="Event type"
              value={event}
              options={types}
              onChange={(type) => {
                setEvent(type);
                setChosen("");
              }}
            />
          </span>
        </label>
      </fieldset>
      <Labelled label="Name" help={trouble}>
        <input aria-label="Name" spellCheck={false} value={name} onChange={({ target }) => setTyped(target.value)} />
      </Labelled>
    </Dialog>
  );
}
