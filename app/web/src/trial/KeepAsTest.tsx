import { useState } from "react";
import { useApi } from "../api";
import { useDraft } from "../draft";
import { Attributes } from "../parts/Attributes";
import { Dialog, Labelled } from "../parts/controls";
import { Loaded } from "../parts/states";
import type { Mapping, Sample } from "../types";
import { asList, asMapping, asText } from "../values";

export function KeepAsTest({ sample, onClose }: { sample: Sample; onClose: () => void }) {
  const draft = useDraft();
  const [typed, setTyped] = useState(draft.find("tests", sample.name) ? sample.name : "");
  const name = typed.trim();
  const query = useApi<Mapping>("case", { body: { edits: draft.edits, sample }, stamp: draft.outline.revision });
  const replaces = !!draft.find("tests", name);
  const keep = () => {
    draft.set("tests", name, { ...draft.value("tests", name), ...query.data });
    onClose();
  };
  return (
    <Dialog
      title="Keep as a test"
      wide
      onClose={onClose}
      onSubmit={keep}
      buttons={
        <button className="primary" disabled={!name || !query.data}>
          {replaces ? "Replace that test" : "Keep"}
        </button>
      }
    >
      <Labelled label="What it shows" help={replaces ? "There is a test of this name." : "This is the test's name."}>
        <input
          aria-label="What it shows"
          data-first
          placeholder="an order that is shipped in time is not reported"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
      </Labelled>
      <Loaded query={query} waiting="Trying all the rules…">
        {({ expect }) => (
          <div className="stack tight">
            <p>
              {asList(expect).length
                ? "It will expect these responses, which all the rules that are on now give:"
                : "It will expect that no rule responds."}
            </p>
            {asList(expect)
              .map(asMapping)
              .map(({ at, type, data }, n) => (
                <div key={n}>
                  <span className="quiet">{asText(at)}</span> <b>{asText(type)}</b>{" "}
                  <Attributes data={asMapping(data)} />
                </div>
              ))}
          </div>
        )}
      </Loaded>
    </Dialog>
  );
}
