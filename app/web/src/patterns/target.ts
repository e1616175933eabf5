// The pattern under the editor: one of the catalogue, or one written inside a rule.

import type { Draft } from "../draft";
import type { Declared, Edit, Finding, Mapping, Value } from "../types";
import { asList, asMapping, asText, isMapping, put, renameKey } from "../values";
import type { Renaming } from "./renaming";
import { type FindPattern, nodesOf, withRenamedMentions, withRenamedNode, withRenamedPort } from "./wiring";

export interface Target {
  name: string;
  isInRule: boolean;
  /** Leads to the pattern in the YAML. */
  path: string[];
  pattern: Mapping;
  mayEdit: boolean;
  findPattern: FindPattern;
  findingsAt(node: string): Finding[];
  change(pattern: Mapping, tag?: string): void;
  rename(renaming: Renaming): void;
  renameNode(from: string, to: string): void;
}

export function targetOf(draft: Draft, declared: Declared): Target {
  const { section, name } = declared;
  const whole = asMapping(declared.value);
  const isInRule = section === "rules";
  const path = isInRule ? [section, name, "pattern"] : [section, name];
  const pattern = isInRule ? asMapping(whole.pattern) : whole;
  const around = (changed: Mapping) => (isInRule ? put(whole, "pattern", changed) : changed);
  const rename = (renaming: Renaming) => {
    const own = renaming.own(pattern);
    if (isInRule) draft.set(section, name, put(renaming.rule(whole), "pattern", own));
    else draft.change([{ section, name, value: own }, ...editsOfUsers(draft, name, renaming)]);
  };
  return {
    name,
    isInRule,
    path,
    pattern,
    mayEdit: draft.mayEdit(declared),
    findPattern: (other) => draft.value("patterns", other),
    findingsAt: (node) => draft.findings(...path, "nodes", node),
    change: (changed, tag) => draft.set(section, name, around(changed), tag),
    rename,
    renameNode: (from, to) =>
      rename({
        own: (own) => withRenamedNode(own, from, to),
        rule: (rule) => withRenamedSignal(rule, from, to),
        user: (user, node) => withRenamedPort(user, node, from, to),
      }),
  };
}

function withRenamedSignal(rule: Mapping, from: string, to: string): Mapping {
  if (rule.then === undefined) return rule;
  const then = withRenamedMentions(rule.then, from, to);
  return put(rule, "then", isMapping(then) ? renameKey(then, from, to) : then);
}

/** Rules name a pattern's signals and read its nodes, and other patterns wire its signals. */
function editsOfUsers(draft: Draft, pattern: string, renaming: Renaming): Edit[] {
  const rewired = (user: Mapping) =>
    Object.entries(nodesOf(user)).reduce(
      (changed, [name, node]) => (node.pattern === pattern ? renaming.user(changed, name) : changed),
      user,
    );
  return [...draft.all("rules"), ...draft.all("patterns")].flatMap(({ section, name, value, editable }) => {
    const before = asMapping(value);
    let after = section === "patterns" ? rewired(before) : before;
    if (before.pattern === pattern) after = renaming.rule(before);
    if (isMapping(before.pattern)) after = put(before, "pattern", rewired(before.pattern));
    return editable && JSON.stringify(after) !== JSON.stringify(before) ? [{ section, name, value: after }] : [];
  });
}

function membersOf(draft: Draft, correlation: Mapping, depth = 0): string[] {
  return [correlation, ...asList(correlation.bands)].map(asMapping).flatMap((band) => {
    const linked: Value | undefined = band.match ?? band.references;
    const included =
      band.set && depth < 4 ? membersOf(draft, draft.value("correlations", asText(band.set)), depth + 1) : [];
    return [...Object.keys(asMapping(linked)), ...included];
  });
}

/** In a session, only the correlation set's types can occur. */
export function eventTypesFor(draft: Draft, pattern: Mapping): string[] {
  const { types, parents } = draft.outline.vocabulary;
  const members = membersOf(draft, draft.value("correlations", asText(pattern.correlation)));
  const isA = (type: string | undefined, other: string): boolean =>
    !!type && (type === other || isA(parents[type], other));
  const all = Object.keys(types);
  return members.length ? all.filter((type) => members.some((member) => isA(type, member) || isA(member, type))) : all;
}
