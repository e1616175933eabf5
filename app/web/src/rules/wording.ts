// Rules in plain words: each pattern and step as a description with blanks, and what may fill them.

import type { Draft } from "../draft";
import { nodesOf, patternOfRule, signalsOf } from "../patterns/wiring";
import type { Field, Mapping, Value } from "../types";
import { asList, asMapping, asText, isMapping, put, typedFields, unlessEmpty } from "../values";

export interface Blank {
  field: Field;
  /** Leads to its value inside the rule or the step. */
  path: string[];
  /** Whether the situation's value of the same name is taken if it is left empty. */
  inherits?: boolean;
}

export interface Wording {
  text: string;
  blanks: Blank[];
}

export const patternOf = (draft: Draft, rule: Mapping) => patternOfRule(rule, (name) => draft.value("patterns", name));

export const valueAt = (whole: Mapping, [key, inner]: string[]): Value | undefined =>
  inner === undefined ? whole[key] : asMapping(whole[key])[inner];

export function withValueAt(whole: Mapping, [key, inner]: string[], value: Value | undefined): Mapping {
  // An update's operation must stay, or the step would no longer say what it does.
  if (inner === undefined) return put(whole, key, value ?? "");
  const entries = put(asMapping(whole[key]), inner, value);
  const changed = put(whole, key, key === "with" ? unlessEmpty(entries) : entries);
  return key in whole || !("then" in whole) ? changed : put(put(changed, "then", undefined), "then", whole.then);
}

const blanksOf = (fields: Field[], key: string, inherits = false): Blank[] =>
  fields.map((field) => ({ field, path: [key, field.name], inherits }));

export function situationOf(draft: Draft, rule: Mapping): Wording {
  const pattern = patternOf(draft, rule);
  const blanks = blanksOf(typedFields(pattern.inputs), "with");
  if (pattern.description) return { text: asText(pattern.description), blanks };
  if (rule.event) return { text: `${asText(rule.event)} occurs${rule.when ? " and meets a condition" : ""}`, blanks };
  if (!isMapping(rule.pattern)) return { text: `the pattern ${asText(rule.pattern)} occurs`, blanks };
  const read = Object.values(nodesOf(pattern)).flatMap((node) =>
    [node.event ?? node.object ?? [], Object.values(asMapping(node.events))].flat(),
  );
  return { text: `its own pattern occurs${read.length ? ` among ${[...new Set(read)].join(", ")}` : ""}`, blanks };
}

const VERBS: Record<string, string> = {
  add: "Add {add} to NAME",
  set: "Set NAME to {set}",
  sample: "Record {sample} in NAME",
};

export function wordingOf(draft: Draft, step: Mapping): Wording {
  const { types, requests, objects } = draft.outline.vocabulary;
  if (step.emit)
    return { text: `Send ${asText(step.emit)}`, blanks: blanksOf(types[asText(step.emit)] ?? [], "with", true) };
  if (step.update) {
    const name = asText(step.update);
    const { key = [], attributes = [], operations = {} } = objects[name] ?? {};
    const operation = Object.keys(operations).find((known) => known in step);
    const blanks = blanksOf(key, "key");
    if (!operation) return { text: `Forget ${name}`, blanks };
    const type = operations[operation];
    if (!type) return { text: `Change ${name}`, blanks: [...blanks, ...blanksOf(attributes, operation)] };
    const text = (VERBS[operation] ?? `Update NAME with {${operation}}`).replace("NAME", name);
    return { text, blanks: [{ field: { name: operation, type, required: true }, path: [operation] }, ...blanks] };
  }
  const name = asText(step.do);
  const action = draft.value("actions", name);
  const fields = requests[name] ?? typedFields(action.inputs);
  return { text: asText(action.description) || `Do ${name}`, blanks: blanksOf(fields, "with", true) };
}

/** Each signal with its steps, and the path to them inside the rule. */
export function branchesOf(draft: Draft, rule: Mapping): { signal: string; path: string[]; steps: Mapping[] }[] {
  const signals = signalsOf(patternOf(draft, rule));
  const { then } = rule;
  if (!isMapping(then) && signals.length < 2)
    return [{ signal: signals[0] ?? "", path: ["then"], steps: asList(then).map(asMapping) }];
  return [...new Set([...signals, ...Object.keys(asMapping(then))])].map((signal) => ({
    signal,
    path: ["then", signal],
    steps: asList(asMapping(then)[signal]).map(asMapping),
  }));
}

/** The names that a signal's steps can use. */
export function factsOf(draft: Draft, rule: Mapping, signal: string): string[] {
  if (rule.event) return (draft.outline.vocabulary.types[asText(rule.event)] ?? []).map((field) => field.name);
  const pattern = patternOf(draft, rule);
  const inputs = typedFields(pattern.inputs).map((input) => `$${input.name}`);
  return [...Object.keys(asMapping(nodesOf(pattern)[signal]?.signal)), ...inputs];
}
