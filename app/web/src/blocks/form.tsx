// What the forms of the building blocks share.

import type { ReactNode } from "react";
import { useDraft } from "../draft";
import { Labelled, type Option, Select, Switch } from "../parts/controls";
import { Findings } from "../parts/Findings";
import type { Declared, Mapping, Value } from "../types";
import { asMapping, asText, inOneLine, isTrue, put, unlessEmpty } from "../values";

export interface Form {
  declared: Declared;
  value: Mapping;
  set(key: string, value: Value | undefined, tag?: string): void;
  /** A control, with what `check` says of its key. */
  field(key: string, label: string, control: ReactNode, help?: string): ReactNode;
  text(key: string, label: string, placeholder: string, help?: string): ReactNode;
  choice(key: string, label: string, options: Option[], none?: string, help?: string): ReactNode;
  flag(key: string, label: string): ReactNode;
}

interface TextProps {
  label: string;
  value: Value | undefined;
  placeholder?: string;
  list?: string;
  onChange: (text: string | undefined) => void;
}

/** It leaves a list or a mapping to the YAML beside it. */
export function TextInput({ label, value, placeholder, list, onChange }: TextProps) {
  if (typeof value === "object") return <code title="Change it in the YAML">{inOneLine(value)}</code>;
  return (
    <input
      aria-label={label}
      spellCheck={false}
      placeholder={placeholder}
      list={list}
      value={value ?? ""}
      onChange={({ target }) => onChange(unlessEmpty(target.value))}
    />
  );
}

export function useForm(declared: Declared): Form {
  const draft = useDraft();
  const { section, name } = declared;
  const isShort = section === "params" && typeof declared.value === "string";
  const value = isShort ? { type: declared.value } : asMapping(declared.value);
  const set: Form["set"] = (key, inner, tag) =>
    draft.set(section, name, put(value, key, inner), tag && `${key}/${tag}`);
  const field: Form["field"] = (key, label, control, help) => (
    <Labelled label={label} help={help}>
      {control}
      <Findings findings={draft.findings(section, name, key)} />
    </Labelled>
  );
  return {
    declared,
    value,
    set,
    field,
    text: (key, label, placeholder, help) =>
      field(
        key,
        label,
        <TextInput
          label={label}
          value={value[key]}
          placeholder={placeholder}
          onChange={(to) => set(key, to, "typed")}
        />,
        help,
      ),
    choice: (key, label, options, none, help) =>
      field(
        key,
        label,
        <Select
          label={label}
          value={asText(value[key])}
          options={options}
          none={none}
          onChange={(chosen) => set(key, unlessEmpty(chosen))}
        />,
        help,
      ),
    flag: (key, label) => (
      <Switch label={label} on={isTrue(value[key])} onChange={(on) => set(key, on ? "true" : undefined)} />
    ),
  };
}
