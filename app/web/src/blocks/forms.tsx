// The forms of event types, business objects, parameters and correlation sets.

import { useDraft } from "../draft";
import { Select } from "../parts/controls";
import type { Mapping } from "../types";
import { asMapping, asText, inOneLine, put, unlessEmpty } from "../values";
import { AttributeList, TYPES } from "./AttributeList";
import type { Form } from "./form";

const description = (form: Form) => form.text("description", "Description", "What it is for");

export function EventForm({ form }: { form: Form }) {
  const { types } = useDraft().outline.vocabulary;
  const fields = types[form.declared.name] ?? [];
  const times = fields.filter((field) => field.type === "timestamp").map((field) => field.name);
  const others = Object.keys(types).filter((type) => type !== form.declared.name);
  return (
    <>
      {form.field(
        "fields",
        "Attributes",
        <AttributeList form={form} under="fields" noun="attribute" extra="optional" />,
        "A new name is carried into the rules and tests. Producers must then send it too, unless a source says where it is.",
      )}
      {form.choice("time", "Its time is", times, "that of its record")}
      {form.choice(
        "id",
        "Its id is",
        fields.map((field) => field.name),
        "that of its record",
        "A source can drop the copies of an event by this.",
      )}
      {form.choice("extends", "It is a kind of", others, "nothing else", "It then has that type's attributes too.")}
      {description(form)}
    </>
  );
}

function ObjectKey({ form }: { form: Form }) {
  const help = "There is one instance for each key. Without any part, there is just one.";
  return form.field("key", "Key", <AttributeList form={form} under="key" noun="key part" />, help);
}

function ObjectLife({ form }: { form: Form }) {
  return (
    <>
      {form.text("expire", "Forget an instance after", "never", "Counted from its last update, such as 30d.")}
      {form.flag("history", "Keep its updates, so that they can be plotted")}
      {description(form)}
    </>
  );
}

export function MeasureForm({ form }: { form: Form }) {
  const numbers = TYPES.filter(([type]) => /^(long|decimal|duration)/.test(type));
  return (
    <>
      <ObjectKey form={form} />
      {form.choice("type", "It holds", numbers, "number")}
      {form.text("initial", "Initial value", "0")}
      {form.text("window", "Average over", "no window", "With a duration such as 5m, it is the mean of its samples.")}
      <ObjectLife form={form} />
    </>
  );
}

export function EntityForm({ form }: { form: Form }) {
  return (
    <>
      <ObjectKey form={form} />
      {form.field(
        "attributes",
        "Attributes",
        <AttributeList form={form} under="attributes" noun="attribute" extra="initial" />,
      )}
      <ObjectLife form={form} />
    </>
  );
}

export function ParameterForm({ form }: { form: Form }) {
  return (
    <>
      {form.choice("type", "Type", TYPES)}
      {form.text("default", "Value", "none", `Rules read it as $${form.declared.name}.`)}
      {description(form)}
    </>
  );
}

export const MATCH = "Events are in one session when these attributes are equal";
export const EXPIRE = ["Forget a session after", "Counted from its last event: 30m, 7d, or never."] as const;

export function MatchInput({ match, onChange }: { match: Mapping; onChange: (match: Mapping) => void }) {
  const { types } = useDraft().outline.vocabulary;
  return [...new Set([...Object.keys(types), ...Object.keys(match)])].map((type) => (
    <div key={type} className="halves">
      <span>{type}</span>
      <Select
        label={`Key of ${type}`}
        none="not in the set"
        value={asText(match[type]) || inOneLine(match[type] ?? "")}
        options={(types[type] ?? []).map((field) => field.name)}
        onChange={(attribute) => onChange(put(match, type, unlessEmpty(attribute)))}
      />
    </div>
  ));
}

export function CorrelationForm({ form }: { form: Form }) {
  const match = <MatchInput match={asMapping(form.value.match)} onChange={(changed) => form.set("match", changed)} />;
  return (
    <>
      {form.value.bands ? <p className="quiet">Its bands are in the YAML.</p> : form.field("match", MATCH, match)}
      {form.text("expire", EXPIRE[0], "1d", EXPIRE[1])}
    </>
  );
}
