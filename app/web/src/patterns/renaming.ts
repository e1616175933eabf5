// Renames a pattern's input, a signal's output or a join's event, with all that uses it.

import type { Draft } from "../draft";
import { branchesOf, valueAt, withValueAt, wordingOf } from "../rules/wording";
import type { Mapping, Value } from "../types";
import { asMapping, asText, isMapping, put, renameKey } from "../values";
import { nodesOf, withNode, withRenamedMentions, withRenamedName } from "./wiring";

/** What changes in the pattern itself, in a rule that is made of it, and in a pattern that has it as a node. */
export interface Renaming {
  own(pattern: Mapping): Mapping;
  rule(rule: Mapping): Mapping;
  user(pattern: Mapping, node: string): Mapping;
}

const withRenamedKey = (whole: Mapping, key: string, from: string, to: string) =>
  isMapping(whole[key]) ? put(whole, key, renameKey(whole[key], from, to)) : whole;

/** A step also takes a value by its name alone, and must then be told the new one. */
function withRenamedFact(draft: Draft, step: Mapping, from: string, to: string): Mapping {
  const renamed = withRenamedName(step, from, to);
  const blank = wordingOf(draft, step).blanks.find(({ field }) => field.name === from.replace("$", ""));
  return blank?.inherits && valueAt(step, blank.path) === undefined
    ? withValueAt(renamed, blank.path, `=${to}`)
    : renamed;
}

function mapSteps(draft: Draft, rule: Mapping, change: (step: Mapping, signal: string) => Mapping): Mapping {
  return branchesOf(draft, rule).reduce((changed, { signal, path, steps }) => {
    const mapped: Value = steps.map((step) => change(step, signal));
    return JSON.stringify(mapped) === JSON.stringify(steps) ? changed : withValueAt(changed, path, mapped);
  }, rule);
}

export const renamingInput = (draft: Draft, pattern: Mapping, from: string, to: string): Renaming => ({
  own(before) {
    const renamed = withRenamedKey(withRenamedName(before, `$${from}`, `$${to}`), "inputs", from, to);
    const description = before.description && asText(before.description).replaceAll(`{${from}}`, `{${to}}`);
    return put(renamed, "description", description);
  },
  rule: (rule) =>
    mapSteps(draft, withRenamedKey(rule, "with", from, to), (step, signal) =>
      from in asMapping(nodesOf(pattern)[signal]?.signal) // an output of that name comes first
        ? withRenamedName(step, `$${from}`, `$${to}`)
        : withRenamedFact(draft, step, `$${from}`, `$${to}`),
    ),
  user: (user, node) => withNode(user, node, withRenamedKey(nodesOf(user)[node], "with", from, to)),
});

export const renamingOutput = (draft: Draft, signal: string, from: string, to: string): Renaming => ({
  own(pattern) {
    const node = withRenamedKey(nodesOf(pattern)[signal], "signal", from, to);
    const per = node.silence_per && withRenamedName({ silence_per: node.silence_per }, from, to).silence_per;
    return withNode(pattern, signal, put(node, "silence_per", per));
  },
  rule: (rule) => mapSteps(draft, rule, (step, of) => (of === signal ? withRenamedFact(draft, step, from, to) : step)),
  user: (user, node) => withRenamedName(user, `${node}.${from}`, `${node}.${to}`),
});

export const renamingEvent = (join: string, from: string, to: string): Renaming => ({
  own(pattern) {
    const node = withRenamedMentions(withRenamedKey(nodesOf(pattern)[join], "events", from, to), from, to);
    return withRenamedName(withNode(pattern, join, node), `${join}.${from}`, `${join}.${to}`);
  },
  rule: (rule) => withRenamedName(rule, `${join}.${from}`, `${join}.${to}`),
  user: (user) => user,
});
