import { useMutation } from "@tanstack/react-query";
import { Check, CircleAlert, Redo2, Undo2 } from "lucide-react";
import { useEffect, useState } from "react";
import { useDraft } from "../draft";
import { count } from "../format";
import { summaryOf } from "../history";
import { go, link } from "../route";
import { Dialog, IconButton } from "./controls";
import { Differences } from "./Differences";
import { errorsIn, Findings } from "./Findings";
import { Hindrances, hindrancesIn } from "./Hindrances";
import { Notice } from "./states";

export function DraftBar() {
  const draft = useDraft();
  const [open, setOpen] = useState<"save" | "findings">();
  const close = () => setOpen(undefined);
  const errors = errorsIn(draft.outline.findings).length;
  const hasChanges = draft.edits.length > 0 && (draft.isChecking || draft.outline.differences.length > 0);
  const isUnsaved = hasChanges || hindrancesIn(draft) > 0;

  const { saves } = draft.access;
  const keep = () => isUnsaved && (saves ? setOpen("save") : go("versions"));

  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (!(event.ctrlKey || event.metaKey)) return;
      const key = event.key.toLowerCase();
      const isTyping = (event.target as Element).closest("input:not([type=checkbox]), textarea, .cm-editor, dialog");
      if (key === "s") keep();
      else if (key === "y" && !isTyping) draft.redo?.();
      else if (key === "z" && !isTyping) (event.shiftKey ? draft.redo : draft.undo)?.();
      else return;
      event.preventDefault();
    };
    const onLeave = (event: Event) => isUnsaved && event.preventDefault();
    addEventListener("keydown", onKey);
    addEventListener("beforeunload", onLeave);
    return () => {
      removeEventListener("keydown", onKey);
      removeEventListener("beforeunload", onLeave);
    };
  });

  return (
    <div className="row" data-checking={draft.isChecking}>
      {errors > 0 && (
        <button className="plain error" onClick={() => setOpen("findings")}>
          <CircleAlert size={15} aria-hidden /> {count(errors, "error")}
        </button>
      )}
      <IconButton icon={Undo2} label="Undo" disabled={!draft.undo} onClick={draft.undo} />
      <IconButton icon={Redo2} label="Redo" disabled={!draft.redo} onClick={draft.redo} />
      {!isUnsaved && saves && !errors && draft.status?.service?.is_behind_files && (
        <a className="badge warning" href={link("versions")} title="The saved files differ from the running version">
          Not deployed
        </a>
      )}
      {isUnsaved ? (
        <button className="primary save" onClick={keep}>
          {saves ? "Save…" : "Deploy…"}
        </button>
      ) : (
        <span className="save quiet row" role="status">
          <Check size={15} aria-hidden /> {saves ? "Saved" : "No edits"}
        </span>
      )}
      {open === "save" && <SaveDialog onClose={close} />}
      {open === "findings" && (
        <Dialog title="What check says" onClose={close} wide>
          <Findings findings={draft.outline.findings} placed onFollow={close} />
        </Dialog>
      )}
    </div>
  );
}

export function SaveDialog({ onClose }: { onClose: () => void }) {
  const draft = useDraft();
  const saving = useMutation({ mutationFn: draft.save, onSuccess: onClose });
  const [isReading, setReading] = useState(!location.hash.startsWith("#/rules"));
  const errors = errorsIn(draft.outline.findings);
  const done = new Set([...summaryOf(draft.edits), ...draft.unreadable.map(({ name }) => `changed ${name}`)]);
  const discard = () => {
    if (!confirm("Discard all unsaved edits?")) return;
    draft.discard();
    onClose();
  };
  return (
    <Dialog
      title="Save to the application's files"
      wide
      onClose={onClose}
      onSubmit={saving.mutate}
      buttons={
        <>
          <button type="button" className="plain error apart" onClick={discard}>
            Discard all edits
          </button>
          <button type="button" onClick={onClose}>
            Keep editing
          </button>
          <button className="primary" disabled={draft.isChecking || saving.isPending || hindrancesIn(draft) > 0}>
            {errors.length ? "Save with errors" : "Save"}
          </button>
        </>
      }
    >
      <p>
        {done.size > 0 && `You ${new Intl.ListFormat("en").format(done)}.`}
        {draft.access.has_service && " The running service changes only when you deploy, under Versions."}
      </p>
      {draft.isChecking && <p className="quiet">Checking your edits…</p>}
      <Hindrances onFollow={onClose} />
      {errors.length > 0 && (
        <Notice tone="warning">The application cannot run or be deployed with these errors.</Notice>
      )}
      <Findings findings={draft.outline.findings} placed onFollow={onClose} />
      <details open={isReading} onToggle={(event) => setReading(event.currentTarget.open)}>
        <summary>The lines that change</summary>
        <Differences files={draft.outline.differences} />
      </details>
      {saving.error && <Notice tone="error">{saving.error.message}</Notice>}
    </Dialog>
  );
}
