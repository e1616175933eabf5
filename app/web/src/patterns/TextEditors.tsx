import { Play } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { type ApiError, call } from "../api";
import { useDraft } from "../draft";
import { latestChanges, subjectOf } from "../history";
import { Code } from "../parts/Code";
import { Heading, Select } from "../parts/controls";
import { Findings } from "../parts/Findings";
import type { Language } from "../parts/languages";
import { Managing } from "../parts/Managing";
import { Notice } from "../parts/states";
import { link } from "../route";
import { Trial } from "../trial/Trial";
import type { Declared, TextFile } from "../types";
import { completing, namesEverywhere } from "./completion";

export const whereItIs = ({ file, editable }: Declared | TextFile) =>
  editable ? file && `In ${file}` : `In ${file}, which is outside the application's folder and so read-only`;

/** One declaration as text. What is typed joins the draft's edits only once it is YAML. */
export function YamlEditor({ declared }: { declared: Declared }) {
  const draft = useDraft();
  const { section, name } = declared;
  const isOurs = (named: { section: string; name: string }) => subjectOf(named) === subjectOf(declared);
  const unreadable = draft.unreadable.find(isOurs);
  const trouble = unreadable?.why;
  const [typed, setTyped] = useState<string>();
  const newest = useRef<{ yaml: string; base: string }>(undefined);

  // It outlives the editor, so that leaving the page right after typing loses nothing.
  const type = async (yaml: string) => {
    const base = newest.current?.base ?? unreadable?.base ?? draft.baseOf(declared);
    newest.current = { yaml, base };
    setTyped(yaml);
    await new Promise((done) => setTimeout(done, 250));
    if (newest.current?.yaml !== yaml) return;
    const edit = { section, name, yaml, base };
    const why = await call("outline", { edits: [...draft.edits, edit] }).then(
      () => "",
      (error: ApiError) => (error.status ? error.message : ""),
    );
    if (newest.current?.yaml !== yaml) return;
    if (why) draft.keepUnreadable({ ...edit, why }, `${section}/${name}/yaml`);
    else draft.change([edit], `${section}/${name}/yaml`);
  };

  // Undo, saving, or an edit on the canvas, wins over what was typed.
  const latest = unreadable ?? latestChanges(draft.edits).get(subjectOf(declared));
  useEffect(() => {
    const isTyped = latest && "yaml" in latest && latest.yaml === newest.current?.yaml;
    newest.current = isTyped ? { yaml: latest.yaml, base: latest.base ?? "" } : undefined;
    if (!isTyped) setTyped(undefined);
  }, [latest]);

  const findings = draft.findings(section, name);
  return (
    <div className="text-editor">
      <Code
        label={`${name} as YAML`}
        language="yaml"
        value={typed ?? unreadable?.yaml ?? declared.yaml}
        readOnly={!draft.mayEdit(declared)}
        findings={
          trouble ? [] : findings.map((finding) => ({ ...finding, line: finding.row, column: finding.offset + 1 }))
        }
        complete={completing(
          [],
          namesEverywhere(draft).filter((known) => known.detail !== "function"),
          "yaml",
        )}
        onChange={type}
      />
      {trouble ? (
        <Notice tone="error">{`${trouble}. Until that is mended, nothing can be saved.`}</Notice>
      ) : (
        <Findings findings={findings} />
      )}
    </div>
  );
}

export function FileEditor({ text: file }: { text: TextFile }) {
  const draft = useDraft();
  const [isTrying, setTrying] = useState(false);
  const [wanted, setRule] = useState("");
  const rule = file.rules.includes(wanted) ? wanted : file.rules[0];
  const language = file.file.split(".").at(-1)!.toLowerCase() as Language;
  const findings = draft.outline.findings.filter((finding) => finding.file === file.file);
  const names = namesEverywhere(draft);
  return (
    <div className="workbench">
      <Heading
        title={file.file}
        about={file.editable ? file.rules.join(", ") : whereItIs(file)}
        back={[link("editor"), "the pattern editor"]}
      >
        <Managing
          subject={{ section: "files", name: file.file, editable: file.editable }}
          page={["editor", "files"]}
          then="editor"
        />
        {isTrying && rule && <Select label="Query to try" value={rule} options={file.rules} onChange={setRule} />}
        <button aria-pressed={isTrying} disabled={!rule && !isTrying} onClick={() => setTrying(!isTrying)}>
          <Play size={15} aria-hidden /> Try it
        </button>
      </Heading>
      <div className="text-editor">
        <Code
          label={file.file}
          language={language}
          value={draft.text(file)}
          readOnly={!draft.mayEdit(file)}
          findings={findings}
          complete={completing([], [...names, ...names.flatMap((name) => name.inside ?? [])], language)}
          onChange={(text) => draft.change([{ file: file.file, text }], file.file)}
        />
        <Findings findings={findings} placed />
      </div>
      {isTrying && <Trial subject={{ section: "rules", name: rule ?? "" }} pattern={{}} />}
    </div>
  );
}
