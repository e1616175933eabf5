import { useState } from "react";
import { useApi } from "../api";
import { useDraft, useSettled } from "../draft";
import { Attributes } from "../parts/Attributes";
import { Dialog, Labelled, Switch, whyNotAName } from "../parts/controls";
import { Loaded, Notice } from "../parts/states";
import { go } from "../route";
import type { Edit, Mapping } from "../types";
import { asMapping, freeName } from "../values";

interface Inferred {
  events: Mapping;
  source: Mapping;
  remarks: string[];
}

/** Makes event types, and if wanted a source, of records that are pasted. */
export function FromSample({ onClose }: { onClose: () => void }) {
  const draft = useDraft();
  const [name, setName] = useState("");
  const [records, setRecords] = useState("");
  const [topic, setTopic] = useState<string>();
  const known = Object.keys(draft.outline.vocabulary.types);
  const trouble = whyNotAName(name, known);
  const request = JSON.stringify({ name, records });
  const settled = useSettled(request, 400);
  const isReady = !trouble && !!records.trim() && request === settled;
  const query = useApi<Inferred>("infer", { body: JSON.parse(settled), enabled: isReady });
  const found = isReady ? query.data : undefined;
  const types = Object.keys(found?.events ?? {});
  const taken = types.filter((type) => known.includes(type));
  const create = () => {
    const edits: Edit[] = types.map((type) => ({ section: "events", name: type, value: found!.events[type] }));
    const sources = draft.all("sources").map((source) => source.name);
    if (topic)
      edits.push({
        section: "sources",
        name: freeName(name.toLowerCase(), sources),
        value: { ...found!.source, topic },
      });
    draft.change(edits);
    go("editor", "events", types.includes(name) ? name : types[0]);
  };
  return (
    <Dialog
      title="Event types from a sample"
      wide
      onClose={onClose}
      onSubmit={create}
      buttons={
        <button className="primary" disabled={!found || taken.length > 0 || topic === ""}>
          Create
        </button>
      }
    >
      <Labelled label="Name" help={(name && trouble) || "Of the type, unless the records name theirs."}>
        <input
          aria-label="Name"
          data-first
          spellCheck={false}
          value={name}
          onChange={({ target }) => setName(target.value)}
        />
      </Labelled>
      <Labelled label="Records" help="JSON, XML, or CSV with its header. More records give a better guess.">
        <textarea
          aria-label="Records"
          className="records"
          spellCheck={false}
          placeholder='{"order": 17, "total": 12.5, "at": "2026-03-01T10:00:00Z"}'
          value={records}
          onChange={({ target }) => setRecords(target.value)}
        />
      </Labelled>
      {isReady && (
        <Loaded query={query}>
          {({ events, remarks }) => (
            <>
              {Object.entries(events).map(([type, declared]) => (
                <div key={type}>
                  <b>{type}</b> <Attributes data={asMapping(asMapping(declared).fields)} />
                </div>
              ))}
              {remarks.map((remark) => (
                <Notice key={remark}>{remark}</Notice>
              ))}
            </>
          )}
        </Loaded>
      )}
      {taken.length > 0 && <Notice tone="error">{`The application already has \`${taken.join("`, `")}\`.`}</Notice>}
      {draft.access.edits_sources && (
        <Switch
          label="Also add a source that reads such records"
          on={topic !== undefined}
          onChange={(on) => setTopic(on ? name.toLowerCase() : undefined)}
        />
      )}
      {topic !== undefined && (
        <Labelled label="Topic">
          <input
            aria-label="Topic"
            spellCheck={false}
            value={topic}
            onChange={({ target }) => setTopic(target.value)}
          />
        </Labelled>
      )}
    </Dialog>
  );
}
