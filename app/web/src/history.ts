// The steps of a draft, and what they add up to before the server has seen them.

import type { Change, Declared, Edit, Outline, Rename, TextFile } from "./types";

/** YAML that was typed and cannot be read. It stays in the draft, and keeps that from being saved. */
export interface Unreadable {
  section: string;
  name: string;
  yaml: string;
  base: string;
  why: string;
}

export interface Step {
  edits: Edit[];
  unreadable?: Unreadable;
  /** Steps with one tag in a row, such as keystrokes in one field, are undone together. */
  tag?: string;
}

export interface History {
  done: Step[];
  undone: Step[];
}

type Named = { section: string; name: string } | { file: string };

export const subjectOf = (named: Named) =>
  "section" in named ? `${named.section}/${named.name}` : `files/${named.file}`;

export const isChange = (edit: Edit): edit is Change => !("clash" in edit || "to" in edit);

export const changesIn = (edits: Edit[]) => edits.filter(isChange);

export const renamesIn = (edits: Edit[]) => edits.filter((edit): edit is Rename => "to" in edit);

export const latestChanges = (edits: Edit[]) => new Map(changesIn(edits).map((edit) => [subjectOf(edit), edit]));

export const savedText = (outline: Outline, named: Named) =>
  [...outline.declarations, ...outline.texts].find((each) => subjectOf(each) === subjectOf(named))?.saved;

export function unreadableIn(steps: Step[]): Unreadable[] {
  const found = new Map<string, Unreadable>();
  for (const { edits, unreadable } of steps) {
    for (const edit of changesIn(edits)) found.delete(subjectOf(edit));
    if (unreadable) found.set(subjectOf(unreadable), unreadable);
  }
  return [...found.values()];
}

/** Forms show an edit at once, without waiting for the server to check it. */
export function withChanges(declarations: Declared[], changes: Change[]): Declared[] {
  const found = new Map(declarations.map((declared) => [subjectOf(declared), declared]));
  for (const edit of changes) {
    if (!("value" in edit)) continue;
    const { section, name, value } = edit;
    const before = found.get(subjectOf(edit)) ?? { section, name, file: "", editable: true, yaml: "", saved: "" };
    if (value === null) found.delete(subjectOf(edit));
    else found.set(subjectOf(edit), { ...before, value });
  }
  return [...found.values()];
}

export const textWith = (file: TextFile, changes: Change[]) =>
  changes.flatMap((edit) => ("file" in edit && edit.file === file.file ? (edit.text ?? "") : [])).at(-1) ?? file.text;

/** Each thing that the edits do, such as "removed late-orders". */
export function summaryOf(edits: Edit[]): string[] {
  const first = latestChanges(edits.toReversed());
  const changes = [...latestChanges(edits)].flatMap(([subject, edit]) => {
    const name = "file" in edit ? edit.file : edit.name;
    const isGone = ("value" in edit && edit.value === null) || ("text" in edit && edit.text === null);
    const isNew = !first.get(subject)!.base;
    return isNew && isGone ? [] : `${isGone ? "removed" : isNew ? "added" : "changed"} ${name}`;
  });
  return [...changes, ...renamesIn(edits).map(({ name, attribute, to }) => `renamed ${attribute || name} to ${to}`)];
}

/** What was done while these steps were being saved. It now builds on the saved files. */
export function afterSaving(steps: Step[], sent: Step[], outline: Outline): Step[] {
  const saved = latestChanges(sent.flatMap((step) => step.edits));
  const rebased = (edit: Edit): Edit =>
    !isChange(edit) || !saved.has(subjectOf(edit)) ? edit : { ...edit, base: savedText(outline, edit) ?? "" };
  return steps.filter((step) => !sent.includes(step)).map((step) => ({ ...step, edits: step.edits.map(rebased) }));
}
