// The unsaved edits. The server makes them again on the files for each request, so undoing one is dropping it.

import { createContext, type ReactNode, useContext, useEffect, useMemo, useState } from "react";
import { type ApiError, call, useApi } from "./api";
import { Failure, Waiting } from "./parts/states";
import type { Access, Declared, Edit, Finding, Mapping, Outline, Status, Value } from "./types";
import { asMapping } from "./values";

interface Change {
  edits: Edit[];
  /** Changes with one tag in a row, such as keystrokes in one field, are undone together. */
  tag?: string;
}

export interface Draft {
  access: Access;
  status?: Status;
  outline: Outline;
  edits: Edit[];
  /** Whether `outline` has yet to catch up with `edits`. */
  isChecking: boolean;
  trouble: ApiError | null;
  all(section: string): Declared[];
  find(section: string, name: string): Declared | undefined;
  value(section: string, name: string): Mapping;
  findings(...path: string[]): Finding[];
  mayEdit(declared?: { editable: boolean }): boolean;
  change(edits: Edit[], tag?: string): void;
  set(section: string, name: string, value: Value | null, tag?: string): void;
  undo?: () => void;
  redo?: () => void;
  discard(): void;
  save(): Promise<void>;
}

const Context = createContext<Draft>(null!);
export const useDraft = () => useContext(Context);

export function useSettled<T>(value: T, milliseconds: number): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value, milliseconds]);
  return settled;
}

/** Forms show an edit at once, without waiting for the server to check it. */
function withEdits(declarations: Declared[], edits: Edit[]): Declared[] {
  const key = (entry: { section: string; name: string }) => `${entry.section}/${entry.name}`;
  const found = new Map(declarations.map((declared) => [key(declared), declared]));
  const latest = new Map(edits.filter((edit) => "section" in edit).map((edit) => [key(edit), edit]));
  for (const [id, edit] of latest) {
    if (!("value" in edit)) continue;
    if (edit.value === null) found.delete(id);
    else found.set(id, { file: "", editable: true, yaml: "", ...found.get(id), ...edit, value: edit.value });
  }
  return [...found.values()];
}

export function DraftProvider({ access, children }: { access: Access; children: ReactNode }) {
  const stored = `rejoinder.draft.${access.application}.${access.role}`;
  const [history, setHistory] = useState<{ done: Change[]; undone: Change[] }>(() => ({
    done: JSON.parse(sessionStorage.getItem(stored) ?? "[]"),
    undone: [],
  }));
  useEffect(() => sessionStorage.setItem(stored, JSON.stringify(history.done)), [stored, history.done]);

  const edits = useMemo(() => history.done.flatMap((change) => change.edits), [history.done]);
  const settled = useSettled(edits, 200);
  const status = useApi<Status>("status", { every: 1500 });
  const checked = useApi<Outline>("outline", {
    body: { edits: edits.length ? settled : edits },
    stamp: status.data?.revision,
    enabled: !status.isPending,
    smooth: true,
  });
  const [outline, setOutline] = useState<Outline>();
  useEffect(() => {
    if (checked.data && !checked.isPlaceholderData) setOutline(checked.data);
  }, [checked.data, checked.isPlaceholderData]);
  const declarations = useMemo(() => withEdits(outline?.declarations ?? [], edits), [outline, edits]);

  const discard = () => setHistory({ done: [], undone: [] });
  if (!outline && !checked.error) return <Waiting />;
  if (!outline) {
    return (
      <Failure error={checked.error!}>
        {edits.length > 0 && <button onClick={discard}>Discard my edits</button>}
      </Failure>
    );
  }

  const find = (section: string, name: string) =>
    declarations.find((declared) => declared.section === section && declared.name === name);
  const change = (made: Edit[], tag?: string) =>
    setHistory(({ done }) => ({
      done: [...(tag && done.at(-1)?.tag === tag ? done.slice(0, -1) : done), { edits: made, tag }],
      undone: [],
    }));
  const { done, undone } = history;
  const draft: Draft = {
    access,
    status: status.data,
    outline,
    edits,
    isChecking: settled !== edits || checked.isFetching || (!checked.error && checked.data !== outline),
    trouble: status.error ?? checked.error,
    all: (section) => declarations.filter((declared) => declared.section === section),
    find,
    value: (section, name) => asMapping(find(section, name)?.value),
    findings: (...path) => outline.findings.filter((finding) => path.every((key, n) => finding.path[n] === key)),
    mayEdit: (declared) => access.role === "editor" && (declared?.editable ?? true),
    change,
    set: (section, name, value, tag) => change([{ section, name, value }], tag && `${section}/${name}/${tag}`),
    undo: done.length ? () => setHistory({ done: done.slice(0, -1), undone: [...undone, done.at(-1)!] }) : undefined,
    redo: undone.length
      ? () => setHistory({ done: [...done, undone.at(-1)!], undone: undone.slice(0, -1) })
      : undefined,
    discard,
    async save() {
      try {
        setOutline(await call<Outline>("save", { edits, revision: outline.revision }));
        discard();
      } finally {
        await status.refetch();
      }
    },
  };
  return <Context value={draft}>{children}</Context>;
}
