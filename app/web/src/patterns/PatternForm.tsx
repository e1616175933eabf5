import { useState } from "react";
import { useDraft } from "../draft";
import { Labelled, Picker, Select } from "../parts/controls";
import { Findings } from "../parts/Findings";
import type { Value } from "../types";
import { asMapping, asText, freeName, inOneLine, put, unlessEmpty } from "../values";
import { Entries } from "./Entries";
import { NewCorrelation } from "./NewCorrelation";
import { renamingInput } from "./renaming";
import type { Target } from "./target";

const INPUT_TYPES = ["string", "int", "long", "double", "boolean", "duration", "timestamp", "list<string>"];

export function PatternForm({ target }: { target: Target }) {
  const draft = useDraft();
  const [isCorrelating, setCorrelating] = useState(false);
  const { pattern } = target;
  const inputs = asMapping(pattern.inputs);
  // What describes a pattern stands above its nodes.
  const withKey = (key: string, value: Value | undefined) => {
    if (key in pattern) return put(pattern, key, value);
    return put(put(put(pattern, "nodes", undefined), key, value), "nodes", pattern.nodes);
  };
  const set = (key: string, value: Value | undefined, tag?: string) =>
    target.change(withKey(key, unlessEmpty(value)), tag);
  const setInput = (name: string, key: string, text: string) => {
    const before = typeof inputs[name] === "string" ? { type: inputs[name] } : asMapping(inputs[name]);
    const after = put(before, key, unlessEmpty(text));
    set("inputs", put(inputs, name, Object.keys(after).length > 1 ? after : after.type), `${name}/${key}`);
  };
  const isOnNode = (path: string[]) => path[target.path.length] === "nodes" && path.length > target.path.length + 1;

  return (
    <fieldset className="stack" disabled={!target.mayEdit}>
      <div>
        <h2>Pattern</h2>
        <p className="quiet">Choose a node to configure it. Drag from a port on its right to wire it to another.</p>
      </div>
      {unlessEmpty(pattern.nodes) && (
        <Findings findings={draft.findings(...target.path).filter((finding) => !isOnNode(finding.path))} />
      )}
      <Labelled label="Description" help="What rule authors read. {name} becomes a blank for the input of that name.">
        <textarea
          aria-label="Description"
          rows={2}
          placeholder="An order is not shipped within {limit}"
          value={asText(pattern.description)}
          onChange={(event) => set("description", event.target.value, "description")}
        />
      </Labelled>
      <Labelled label="Correlation set" help="Which events belong together. The pattern runs once for each session.">
        <Select
          label="Correlation set"
          none="None: each event alone"
          value={asText(pattern.correlation)}
          options={draft.all("correlations").map((declared) => declared.name)}
          onChange={(name) => set("correlation", name)}
        />
        <button className="add" onClick={() => setCorrelating(true)}>
          + New correlation set
        </button>
      </Labelled>
      <Labelled label="Inputs" help="Each rule fills them in. Read one as $name.">
        <Entries
          noun="input"
          entries={inputs}
          onChange={(changed) => set("inputs", changed)}
          onRename={(from, to) => target.rename(renamingInput(draft, pattern, from, to))}
        >
          {(name, typed) => (
            <div className="halves">
              <Select
                label={`Type of ${name}`}
                value={asText(typed) || asText(asMapping(typed).type)}
                options={INPUT_TYPES}
                onChange={(type) => setInput(name, "type", type)}
              />
              <input
                aria-label={`Default of ${name}`}
                placeholder="no default"
                readOnly={typeof asMapping(typed).default === "object"}
                value={inOneLine(asMapping(typed).default ?? "")}
                onChange={(event) => setInput(name, "default", event.target.value)}
              />
            </div>
          )}
        </Entries>
        <Picker
          label="Add an input"
          groups={{ "Of the type": INPUT_TYPES }}
          onPick={(type) => set("inputs", put(inputs, freeName("input", Object.keys(inputs)), type))}
        />
      </Labelled>
      {isCorrelating && (
        <NewCorrelation onClose={() => setCorrelating(false)} onCreated={(name) => set("correlation", name)} />
      )}
    </fieldset>
  );
}
