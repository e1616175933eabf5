// The unsaved edits. The server makes them again on the files for each request, so undoing one is dropping it.

import { createContext, type ReactNode, useContext, useEffect, useMemo, useRef, useState } from "react";
import { type ApiError, call, useApi } from "./api";
import * as steps from "./history";
import { Failure, Waiting } from "./parts/states";
import type {
  Access,
  Change,
  Declared,
  Edit,
  Finding,
  Mapping,
  Outline,
  Rename,
  Status,
  TextFile,
  Value,
} from "./types";
import { asMapping } from "./values";

export interface Draft {
  access: Access;
  status?: Status;
  outline: Outline;
  edits: Edit[];
  /** Whether `outline` has yet to catch up with `edits`. */
  isChecking: boolean;
  trouble: ApiError | null;
  unreadable: steps.Unreadable[];
  text(file: TextFile): string;
  /** The saved text that what is shown of it has come from. */
  baseOf(named: { section: string; name: string } | { file: string }): string;
  keepUnreadable(typed: steps.Unreadable, tag: string): void;
  all(section: string): Declared[];
  find(section: string, name: string): Declared | undefined;
  value(section: string, name: string): Mapping;
  findings(...path: string[]): Finding[];
  mayEdit(declared?: { editable: boolean }): boolean;
  change(edits: Edit[], tag?: string): void;
  set(section: string, name: string, value: Value | null, tag?: string): void;
  /** The server carries its uses along, and may refuse. `then` runs as the new name appears. */
  rename(rename: Rename, then?: () => void): Promise<void>;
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

/** The last status that the server gave, once it gives no more. */
const asStale = ({ revision, service }: Status): Status => ({
  revision,
  service: service && { ...service, state: "stale", message: "the console's server has stopped answering" },
});

export function DraftProvider({ access, children }: { access: Access; children: ReactNode }) {
  const stored = `rejoinder.history.${access.application}.${access.role}`;
  const [history, setHistory] = useState<steps.History>(
    () => JSON.parse(sessionStorage.getItem(stored) ?? "null") ?? { done: [], undone: [] },
  );
  useEffect(() => sessionStorage.setItem(stored, JSON.stringify(history)), [stored, history]);

  const edits = useMemo(() => history.done.flatMap((change) => change.edits), [history.done]);
  const newest = useRef(edits);
  newest.current = edits;
  const settled = useSettled(edits, 200);
  const status = useApi<Status>("status", { every: 1500, patience: 10_000 });
  const asked = edits.length ? settled : edits;
  const checked = useApi<Outline>("outline", {
    body: { edits: asked },
    stamp: status.data?.revision,
    enabled: !status.isPending,
    smooth: true,
  });
  const [known, setKnown] = useState<{ outline: Outline; edits: Edit[] }>();
  useEffect(() => {
    const hasRenames = steps.renamesIn(asked).length >= steps.renamesIn(edits).length;
    if (checked.data && !checked.isPlaceholderData && hasRenames) setKnown({ outline: checked.data, edits: asked });
  }, [checked.data, checked.isPlaceholderData, asked]);
  const outline = known?.outline;
  const latest = useMemo(() => steps.latestChanges(edits), [edits]);
  const unseen = useMemo(() => {
    const seen = steps.latestChanges(known?.edits ?? []);
    return [...latest].flatMap(([subject, edit]) => (seen.get(subject) === edit ? [] : [edit]));
  }, [known, latest]);
  const declarations = useMemo(() => steps.withChanges(outline?.declarations ?? [], unseen), [outline, unseen]);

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
  const baseOf: Draft["baseOf"] = (named) => {
    const earlier = latest.get(steps.subjectOf(named));
    const clashes = outline.clashes.some((clash) => steps.subjectOf(clash) === steps.subjectOf(named));
    const isMerged = !earlier || !(clashes || unseen.includes(earlier));
    return (isMerged ? steps.savedText(outline, named) : undefined) ?? earlier?.base ?? "";
  };
  const take = (step: steps.Step) =>
    setHistory(({ done }) => ({
      done: [...(step.tag && done.at(-1)?.tag === step.tag ? done.slice(0, -1) : done), step],
      undone: [],
    }));
  const withBase = (edit: Change) => ({ base: baseOf(edit), ...edit });
  const change = (made: Edit[], tag?: string) =>
    take({ edits: made.map((edit) => (steps.isChange(edit) ? withBase(edit) : edit)), tag });
  const { done, undone } = history;
  const draft: Draft = {
    access,
    status: status.error && status.data ? asStale(status.data) : status.data,
    outline,
    edits,
    isChecking: settled !== edits || checked.isFetching || (!checked.error && checked.data !== outline),
    trouble: status.error ?? checked.error,
    unreadable: steps.unreadableIn(done),
    text: (file) => steps.textWith(file, unseen),
    baseOf,
    keepUnreadable: (unreadable, tag) => take({ edits: [], unreadable, tag }),
    all: (section) => declarations.filter((declared) => declared.section === section),
    find,
    value: (section, name) => asMapping(find(section, name)?.value),
    findings: (...path) => outline.findings.filter((finding) => path.every((key, n) => finding.path[n] === key)),
    mayEdit: (declared) => access.role === "editor" && (declared?.editable ?? true),
    change,
    set: (section, name, value, tag) => change([{ section, name, value }], tag && `${section}/${name}/${tag}`),
    async rename(rename, then) {
      // Forms go on with the old name until the answer is there, so what they do meanwhile comes before the rename.
      let before: Edit[], renamed: Outline;
      do {
        before = newest.current;
        renamed = await call<Outline>("outline", { edits: [...before, rename] });
      } while (before !== newest.current);
      then?.();
      take({ edits: [rename] });
      setKnown({ outline: renamed, edits: [...before, rename] });
    },
    undo: done.length ? () => setHistory({ done: done.slice(0, -1), undone: [...undone, done.at(-1)!] }) : undefined,
    redo: undone.length
      ? () => setHistory({ done: [...done, undone.at(-1)!], undone: undone.slice(0, -1) })
      : undefined,
    discard,
    async save() {
      try {
        const saved = await call<Outline>("save", { edits, revision: outline.revision });
        setKnown({ outline: saved, edits: [] });
        setHistory((now) => ({ done: steps.afterSaving(now.done, done, saved), undone: [] }));
      } finally {
        await status.refetch();
      }
    },
  };
  return <Context value={draft}>{children}</Context>;
}
