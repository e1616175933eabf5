import { X } from "lucide-react";
import { useDraft } from "../draft";
import { IconButton, Picker, Select } from "../parts/controls";
import type { Mapping, Value } from "../types";
import { asList, asMapping, asText, isMapping, put, unlessEmpty } from "../values";
import { type Form, TextInput } from "./form";

const FORMATS = ["json", "xml", "protobuf", "json-schema"];
const UNITS: [string, string][] = [
  ["s", "seconds since 1970"],
  ["ms", "milliseconds since 1970"],
  ["us", "microseconds since 1970"],
  ["ns", "nanoseconds since 1970"],
];

/** A place alone is short for a mapping that has only its `field`. */
const asPlace = (value?: Value): Mapping => (typeof value === "string" ? { field: value } : asMapping(value));

function withPart(value: Value | undefined, key: string, text: string | undefined): Value | undefined {
  const place = put(asPlace(value), key, text);
  return Object.keys(place).join() === "field" ? place.field : unlessEmpty(place);
}

/** The types that it takes, each with the label that its records have. */
function Labels({ form, all }: { form: Form; all: string[] }) {
  const { types } = form.value;
  const pairs = isMapping(types)
    ? Object.entries(types)
    : asList(types).map((type): [string, Value] => [asText(type), type]);
  const set = (changed: [string, Value][], tag?: string) => {
    if (new Set(changed.map(([label]) => label)).size < changed.length) return; // one would replace the other
    const isPlain = changed.every(([label, type]) => label === type);
    form.set("types", unlessEmpty(isPlain ? changed.map(([, type]) => type) : Object.fromEntries(changed)), tag);
  };
  return (
    <>
      {pairs.map(([label, type], n) => (
        <div key={n} className="pair">
          <span>{asText(type)}</span>
          <div className="row">
            <TextInput
              label={`Label of ${type}`}
              value={label}
              onChange={(text) => set(pairs.with(n, [text ?? "", type]), String(n))}
            />
            <IconButton icon={X} label={`Do not take ${label}`} onClick={() => set(pairs.toSpliced(n, 1))} />
          </div>
        </div>
      ))}
      <Picker
        label="Take a type"
        groups={{ "Event types": all.filter((type) => !pairs.some(([label]) => label === type)) }}
        onPick={(type) => set([...pairs, [type, type]])}
      />
    </>
  );
}

export function SourceForm({ form }: { form: Form }) {
  const { types, objects } = useDraft().outline.vocabulary;
  const { value } = form;
  const all = Object.keys(types);
  const entities = Object.keys(objects).filter((name) => objects[name].section === "entities");
  const places = asMapping(value.fields);
  const read = [value.type, ...Object.values(isMapping(value.types) ? value.types : asList(value.types))];
  const attributes = new Set([
    ...read.flatMap((type) => types[asText(type)] ?? []).map(({ name }) => name),
    ...Object.keys(places),
  ]);
  const setTime = (key: string) => (text?: string) =>
    form.set("time", withPart(value.time, key, unlessEmpty(text)), key);
  return (
    <>
      {form.text("topic", "Topic", "orders")}
      {form.choice("format", "Format", FORMATS, "avro")}
      {!value.table && !value.type_from && form.choice("type", "Each record is", all, "of the type that it names")}
      {!value.table && !value.type && (
        <>
          {form.text("type_from", "Its type is named in", "the envelope or the schema", "A field, such as kind.")}
          {form.field("types", "Types to take", <Labels form={form} all={all} />, "Other records are then skipped.")}
        </>
      )}
      {!value.type &&
        !value.type_from &&
        !value.types &&
        entities.length > 0 &&
        form.choice("table", "Or it keeps up to date", entities, "no entity")}
      {form.field(
        "time",
        "The event's time is in",
        <div className="row wrap">
          <TextInput
            label="Field of the time"
            placeholder="the envelope or the record"
            value={asPlace(value.time).field}
            onChange={setTime("field")}
          />
          {value.time && (
            <Select
              label="Unit of the time"
              none="as it is written"
              value={asText(asPlace(value.time).unit)}
              options={UNITS}
              onChange={setTime("unit")}
            />
          )}
        </div>,
      )}
      {attributes.size > 0 &&
        form.field(
          "fields",
          "Where each attribute is",
          [...attributes].map((name) => (
            <div key={name} className="pair">
              <span>{name}</span>
              <TextInput
                label={`Place of ${name}`}
                placeholder={name}
                value={asPlace(places[name]).field}
                onChange={(text) =>
                  form.set("fields", unlessEmpty(put(places, name, withPart(places[name], "field", text))), name)
                }
              />
            </div>
          )),
          "A path such as customer.id, or header:NAME, or key.",
        )}
      {form.text("start", "It first reads from", "earliest", "Or latest, or a duration back from then, such as 7d.")}
      {form.text("lateness", "Events may lag by", "auto", "A duration, or auto, which learns it.")}
      {form.text("dedupe", "Drop copies within", "no time", "A copy has the same type and id.")}
    </>
  );
}
