// Renaming and removing a declaration or a text file.

import { useMutation } from "@tanstack/react-query";
import { PencilLine, Trash2 } from "lucide-react";
import { useState } from "react";
import { useDraft } from "../draft";
import { go } from "../route";
import { Dialog, IconButton, Labelled, whyNotAName } from "./controls";
import { Notice } from "./states";

interface Props {
  subject: { section: string; name: string; editable: boolean };
  /** The address of its page, less its name. */
  page: string[];
  /** The page to go to once it is removed. */
  then: string;
}

const DASHED = ["rules", "sources", "actions", "files"];
const STATEFUL = ["rules", "correlations", "measures", "entities", "sources"];

export function Managing({ subject, page, then }: Props) {
  const draft = useDraft();
  const [isRenaming, setRenaming] = useState(false);
  const { section, name } = subject;
  if (!draft.mayEdit(subject)) return null;
  const isUnreadable = draft.unreadable.some((typed) => typed.section === section && typed.name === name);
  const remove = () => {
    draft.change([section === "files" ? { file: name, text: null } : { section, name, value: null }]);
    go(then);
  };
  return (
    <>
      <span className="row">
        {" "}
        <IconButton
          icon={PencilLine}
          label={`Rename ${name}`}
          disabled={isUnreadable}
          onClick={() => setRenaming(true)}
        />
        <IconButton icon={Trash2} label={`Remove ${name}`} onClick={remove} />
      </span>
      {isRenaming && <RenameDialog subject={subject} page={page} onClose={() => setRenaming(false)} />}
    </>
  );
}

function RenameDialog({ subject: { section, name }, page, onClose }: Omit<Props, "then"> & { onClose: () => void }) {
  const draft = useDraft();
  const [, folder = "", stem = name, suffix = ""] = (section === "files" && /^(.*\/)?(.*)(\.\w+)$/.exec(name)) || [];
  const [typed, setTyped] = useState(stem);
  const taken = draft.all(section).map((other) => other.name);
  const isFree = section === "tests" && typed.trim() && !taken.includes(typed);
  const trouble = typed === stem || isFree ? "" : whyNotAName(typed, taken, DASHED.includes(section));
  const renaming = useMutation({
    mutationFn: () => draft.rename({ section, name, to: typed + suffix }, () => go(...page, folder + typed + suffix)),
  });
  return (
    <Dialog
      title={`Rename ${name}`}
      onClose={onClose}
      onSubmit={renaming.mutate}
      buttons={
        <button className="primary" disabled={!!trouble || typed === stem || renaming.isPending}>
          Rename
        </button>
      }
    >
      <Labelled label="New name" help={trouble || (section === "files" ? "" : "All that uses it is changed too.")}>
        <input
          aria-label="New name"
          data-first
          spellCheck={false}
          value={typed}
          onFocus={({ target }) => target.select()}
          onChange={({ target }) => setTyped(target.value)}
        />
      </Labelled>
      {section === "events" && (
        <Notice>Records name their type, so whoever sends or receives these events must use the new name too.</Notice>
      )}
      {STATEFUL.includes(section) && draft.access.has_service && (
        <Notice>
          To the running service, this removes one and adds another. Versions shows what becomes of its state.
        </Notice>
      )}
      {renaming.error && <Notice tone="error">{renaming.error.message}</Notice>}
    </Dialog>
  );
}
