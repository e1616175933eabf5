import { useMutation } from "@tanstack/react-query";
import { useRef } from "react";
import { flushSync } from "react-dom";
import { useDraft } from "../draft";
import { Select, Switch } from "../parts/controls";
import { Notice } from "../parts/states";
import { Entries } from "../patterns/Entries";
import type { Mapping, Rename, Value } from "../types";
import { asMapping, asText, freeName, isMapping, put } from "../values";
import { type Form, TextInput } from "./form";

export const TYPES: [string, string][] = [
  ["string", "text"],
  ["long", "whole number"],
  ["double", "number"],
  ["decimal(18,2)", "exact amount"],
  ["boolean", "yes or no"],
  ["timestamp", "time"],
  ["date", "date"],
  ["duration", "duration"],
  ["list<string>", "list of texts"],
];

/** A type alone is short for a mapping that has nothing else. */
function withSetting(typed: Value, key: string, value: Value | undefined): Value {
  const changed = put(isMapping(typed) ? typed : { type: typed }, key, value);
  return Object.keys(changed).length > 1 ? changed : changed.type;
}

interface Props {
  form: Form;
  /** The key that holds them. */
  under: string;
  noun: string;
  /** What each can have beside its type. */
  extra?: "optional" | "initial";
}

export function AttributeList({ form, under, noun, extra }: Props) {
  const draft = useDraft();
  const { section, name } = form.declared;
  const entries = asMapping(form.value[under]);
  const set = (changed: Mapping, tag?: string) => form.set(under, changed, tag);
  const renaming = useMutation({ mutationFn: (rename: Rename) => draft.rename(rename) });
  const controls = (attribute: string, typed: Value) => {
    const written = asText(typed) || asText(asMapping(typed).type);
    const type = written.replace(/^optional<(.*)>$/, "$1");
    const change = (key: string, value: Value | undefined, tag?: string) =>
      set(put(entries, attribute, withSetting(typed, key, value)), tag);
    const setType = (inner: string, isOptional: boolean) => change("type", isOptional ? `optional<${inner}>` : inner);
    return (
      <div className="row wrap">
        <Select
          label={`Type of ${attribute}`}
          value={type}
          options={TYPES}
          onChange={(chosen) => setType(chosen, type !== written)}
        />
        {extra === "optional" && (
          <label className="row quiet">
            <Switch
              bare
              label={`${attribute} may be missing`}
              on={type !== written}
              onChange={(on) => setType(type, on)}
            />
            may be missing
          </label>
        )}
        {extra === "initial" && (
          <TextInput
            label={`Initial value of ${attribute}`}
            placeholder="initial value"
            value={asMapping(typed).initial}
            onChange={(text) => change("initial", text, attribute)}
          />
        )}
      </div>
    );
  };
  const list = useRef<HTMLDivElement>(null);
  const add = () => {
    flushSync(() => set(put(entries, freeName(noun.replaceAll(" ", "_"), Object.keys(entries)), "string")));
    [...list.current!.querySelectorAll<HTMLInputElement>(".name-input input")].at(-1)?.select();
  };
  return (
    <div ref={list} className="attribute-list">
      <Entries
        noun={noun}
        entries={entries}
        onChange={set}
        onRename={(attribute, to) => renaming.mutate({ section, name, attribute, to })}
      >
        {controls}
      </Entries>
      {renaming.error && <Notice tone="error">{renaming.error.message}</Notice>}
      <button type="button" className="add" onClick={add}>
        + Add {/^[aeiou]/.test(noun) ? "an" : "a"} {noun}
      </button>
    </div>
  );
}
