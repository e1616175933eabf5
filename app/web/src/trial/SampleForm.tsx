import { X } from "lucide-react";
import { useDraft } from "../draft";
import { IconButton, Leftovers, Picker, Select } from "../parts/controls";
import { TypedInput } from "../rules/TypedInput";
import type { Declared, Field, Sample, SampleEvent, Value } from "../types";
import { asList, asMapping, asText, inOneLine, put, typedFields } from "../values";

export const EMPTY_SAMPLE: Sample = { name: "", given: [], until: "1d", objects: {}, params: {} };

/** A test case, less what it expects. */
export function sampleOf({ name, value }: Declared): Sample {
  const { given, until, objects, params } = asMapping(value);
  const events = asList(given)
    .map(asMapping)
    .map(({ at, type, id, data }) => ({ at: asText(at), type: asText(type), id: asText(id), data: asMapping(data) }));
  return { name, given: events, until: asText(until), objects: asMapping(objects), params: asMapping(params) };
}

function placeholderValue({ type, choices, name }: Field): Value {
  if (choices?.length) return choices[0];
  if (type.startsWith("list")) return [];
  if (type.startsWith("map")) return {};
  const known: Record<string, string> = {
    string: `${name}-1`,
    boolean: "true",
    timestamp: "0s",
    duration: "1m",
    date: "2026-01-01",
  };
  return known[type] ?? "1";
}

interface Props {
  sample: Sample;
  /** Those that the rule reads, which are offered first. */
  likely: string[];
  onChange: (sample: Sample) => void;
}

export function SampleForm({ sample, likely, onChange }: Props) {
  const { types } = useDraft().outline.vocabulary;
  const { given } = sample;
  const change = (at: number, event?: SampleEvent) =>
    onChange({ ...sample, given: given.flatMap((other, n) => (n === at ? (event ?? []) : other)) });
  // An attribute starts as in the event before, so that the two share a session.
  const add = (type: string) => {
    const before = given.at(-1);
    const seconds = /^(\d+)s$/.exec(before?.at ?? "");
    const at = before ? (seconds ? `${+seconds[1] + 1}s` : before.at) : "0s";
    const wanted = types[type].filter((field) => field.required);
    const earlier = (field: Field) => given.findLast((event) => field.name in event.data)?.data[field.name];
    const data = wanted.map((field) => [
      field.name,
      field.type === "timestamp" ? at : (earlier(field) ?? placeholderValue(field)),
    ]);
    onChange({ ...sample, given: [...given, { at, type, data: Object.fromEntries(data) }] });
  };

  return (
    <div className="sample">
      <Setting sample={sample} onChange={onChange} />
      {given.map((event, n) => (
        <div key={n} className="sample-event" role="group" aria-label={`Event ${n + 1}`}>
          <input
            aria-label="At"
            title="An offset from the start, such as 90s or 2h, or a time"
            size={Math.max(event.at.length, 4)}
            value={event.at}
            onChange={({ target }) => change(n, { ...event, at: target.value })}
          />
          <div className="row wrap">
            <b>{event.type}</b>
            {(types[event.type] ?? []).map((field) => (
              <label key={field.name} className="row quiet">
                {field.name}
                <TypedInput
                  field={field}
                  value={event.data[field.name]}
                  onChange={(value) => change(n, { ...event, data: put(event.data, field.name, value) })}
                />
              </label>
            ))}
            <Leftovers
              given={event.data}
              known={(types[event.type] ?? []).map((field) => field.name)}
              onChange={(data) => change(n, { ...event, data })}
            />
          </div>
          <IconButton icon={X} label={`Remove event ${n + 1}`} onClick={() => change(n)} />
        </div>
      ))}
      <div className="row wrap">
        <Picker
          label="Add a sample event"
          groups={{
            "Read here": Object.keys(types).filter((type) => likely.includes(type)),
            "Other types": Object.keys(types).filter((type) => !likely.includes(type)),
          }}
          onPick={add}
        />
        {given.length > 0 && (
          <label className="row quiet" title="An offset from the start. Timers fire up to then.">
            Let time run until
            <input
              size={9}
              placeholder="last event"
              value={sample.until}
              onChange={({ target }) => onChange({ ...sample, until: target.value })}
            />
          </label>
        )}
      </div>
    </div>
  );
}

/** What the sample changes before its first event: parameters, and the values that objects start with. */
function Setting({ sample, onChange }: Omit<Props, "likely">) {
  const declared = useDraft().all("params");
  const params = typedFields(Object.fromEntries(declared.map(({ name, value }) => [name, value])));
  const setParam = (name: string, value?: Value) => onChange({ ...sample, params: put(sample.params, name, value) });
  const free = params.filter(({ name }) => !(name in sample.params));
  if (!params.length && !Object.keys({ ...sample.params, ...sample.objects }).length) return null;
  return (
    <div className="row wrap" role="group" aria-label="Before the first event">
      {params
        .filter(({ name }) => name in sample.params)
        .map((param) => (
          <span key={param.name} className="row quiet">
            ${param.name}
            <TypedInput
              field={{ ...param, name: `Parameter ${param.name}`, default: undefined }}
              value={sample.params[param.name]}
              onChange={(value) => setParam(param.name, value ?? "")}
            />
            <IconButton icon={X} label={`Use the application's ${param.name}`} onClick={() => setParam(param.name)} />
          </span>
        ))}
      <Leftovers
        given={sample.params}
        known={params.map(({ name }) => name)}
        onChange={(left) => onChange({ ...sample, params: left })}
      />
      {Object.entries(sample.objects).map(([name, start]) => (
        <span key={name} className="chip">
          {name} starts as {inOneLine(start)}
          <IconButton
            icon={X}
            label={`Start without ${name}`}
            onClick={() => onChange({ ...sample, objects: put(sample.objects, name, undefined) })}
          />
        </span>
      ))}
      {free.length > 0 && (
        <Picker
          label="Change a parameter"
          groups={{ Parameters: free.map(({ name }) => name) }}
          onPick={(name) => setParam(name, free.find((param) => param.name === name)!.default ?? "")}
        />
      )}
    </div>
  );
}

export function SampleChoice({
  sample,
  own,
  stored,
  onChange,
}: {
  sample: Sample;
  /** What was typed last. */
  own: Sample;
  stored: Sample[];
  onChange: (sample: Sample) => void;
}) {
  return (
    <Select
      label="Sample"
      none="Events of my own"
      value={sample.name}
      options={[...new Set(stored.map(({ name }) => name))]}
      onChange={(name) => onChange(stored.find((other) => other.name === name) ?? own)}
    />
  );
}
