import {
  acceptCompletion,
  autocompletion,
  completionKeymap,
  type CompletionSource,
  selectedCompletionIndex,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching } from "@codemirror/language";
import { type Diagnostic, lintGutter, setDiagnostics } from "@codemirror/lint";
import { Annotation, EditorState, type Text, Transaction } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder as showPlaceholder, tooltips } from "@codemirror/view";
import { useEffect, useRef } from "react";
import type { Finding } from "../types";
import { highlighting, type Language } from "./languages";

interface Props {
  label: string;
  language: Language;
  value: string;
  onChange: (text: string) => void;
  complete?: CompletionSource;
  findings?: Finding[];
  placeholder?: string;
  readOnly?: boolean;
}

const fromOutside = Annotation.define<boolean>();

function diagnostic(text: Text, finding: Finding): Diagnostic {
  const line = text.line(Math.min(Math.max(finding.line, 1), text.lines));
  const from = Math.min(line.from + finding.column - 1, line.to);
  const message = [finding.message, finding.hint].filter(Boolean).join("; ");
  return { from, to: Math.min(from + finding.width, line.to), severity: finding.severity, message };
}

/** An expression is a field of one wrapped line; any other language gets a full editor. */
export function Code(props: Props) {
  const { label, language, value, findings, placeholder = "", readOnly = false } = props;
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const latest = useRef(props);
  latest.current = props;
  const isField = language === "expression";

  useEffect(() => {
    const refuseLineBreaks = EditorState.transactionFilter.of((change) =>
      change.newDoc.lines > change.startState.doc.lines && !change.annotation(fromOutside)
        ? {
            changes: {
              from: 0,
              to: change.startState.doc.length,
              insert: change.newDoc.toString().replace(/\s*\n\s*/g, " "),
            },
          }
        : change,
    );
    let hasMoved = false;
    const editor = new EditorView({
      parent: host.current!,
      doc: latest.current.value,
      extensions: [
        highlighting(language),
        history(),
        bracketMatching(),
        autocompletion({
          icons: false,
          defaultKeymap: false,
          override: [(context) => latest.current.complete?.(context) ?? null],
        }),
        tooltips({ position: "fixed" }),
        keymap.of([
          { key: "Tab", run: acceptCompletion },
          // Enter takes a name only from a list that the arrow keys have been in. Otherwise it ends the line.
          { key: "Enter", run: (view) => (hasMoved && acceptCompletion(view)) || isField },
          ...completionKeymap.filter(({ key }) => key !== "Enter"),
          ...defaultKeymap,
          ...historyKeymap,
        ]),
        EditorView.lineWrapping,
        isField ? refuseLineBreaks : [lineNumbers(), lintGutter()],
        showPlaceholder(placeholder),
        EditorState.readOnly.of(readOnly),
        EditorView.contentAttributes.of({ "aria-label": label }),
        EditorView.updateListener.of((update) => {
          hasMoved = !update.docChanged && (hasMoved || (selectedCompletionIndex(update.state) ?? 0) > 0);
          const isTyped = update.docChanged && !update.transactions.some((change) => change.annotation(fromOutside));
          if (isTyped) latest.current.onChange(update.state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [label, language, isField, placeholder, readOnly]);

  useEffect(() => {
    const editor = view.current!;
    if (editor.state.doc.toString() === value) return;
    editor.dispatch({
      changes: { from: 0, to: editor.state.doc.length, insert: value },
      annotations: [fromOutside.of(true), Transaction.addToHistory.of(false)],
    });
  }, [value]);

  const shown = JSON.stringify(findings);
  useEffect(() => {
    const editor = view.current!;
    const diagnostics = latest.current.findings?.map((finding) => diagnostic(editor.state.doc, finding));
    if (diagnostics) editor.dispatch(setDiagnostics(editor.state, diagnostics));
  }, [shown]);

  return <div ref={host} className={isField ? "code-field" : "code-page"} />;
}
