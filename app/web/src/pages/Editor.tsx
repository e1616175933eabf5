import { FileCode, Plus, Workflow } from "lucide-react";
import { useState } from "react";
import { BlockEditor } from "../blocks/BlockEditor";
import { BLOCKS } from "../blocks/blocks";
import { FromSample } from "../blocks/FromSample";
import { useDraft } from "../draft";
import { count } from "../format";
import { Dialog, Heading, Labelled, Select, whyNotAName } from "../parts/controls";
import { errorsIn } from "../parts/Findings";
import { Empty, Waiting } from "../parts/states";
import { NewCorrelation } from "../patterns/NewCorrelation";
import { PatternEditor } from "../patterns/PatternEditor";
import { FileEditor } from "../patterns/TextEditors";
import { nodesOf } from "../patterns/wiring";
import { go, link } from "../route";
import type { Finding } from "../types";
import { asMapping, asText, isMapping } from "../values";

const NOTATIONS: [string, string][] = [
  ["sql", "SQL: windows, joins and row patterns"],
  ["cedl", "CEDL: composite events"],
  ["dura", "Dura: queries and complex actions"],
];

export function Editor({ route: [section, name, node] }: { route: string[] }) {
  const draft = useDraft();
  if (!section) return <Catalogue />;
  const text = section === "files" && draft.outline.texts.find((text) => text.file === name);
  if (text) return <FileEditor key={name} text={text} />;
  const declared = draft.find(section, name);
  if (!declared && draft.isChecking) return <Waiting />;
  if (!declared) {
    return (
      <Empty title={`There is no ${name} any more`}>
        <a href={link("editor")}>See all patterns</a>
      </Empty>
    );
  }
  const key = `${section}/${name}`;
  const isDrawn = section === "patterns" || (section === "rules" && isMapping(asMapping(declared.value).pattern));
  return isDrawn ? (
    <PatternEditor key={key} declared={declared} node={node} />
  ) : (
    <BlockEditor key={key} declared={declared} />
  );
}

function Errors({ findings }: { findings: Finding[] }) {
  const errors = errorsIn(findings).length;
  return errors > 0 && <span className="badge error">{count(errors, "error")}</span>;
}

function Catalogue() {
  const draft = useDraft();
  const [adding, setAdding] = useState<string>();
  const close = () => setAdding(undefined);
  const inRules = draft.all("rules").filter((rule) => isMapping(asMapping(rule.value).pattern));
  const patterns = [...draft.all("patterns"), ...inRules];
  return (
    <div className="page">
      <Heading
        title="Pattern editor"
        about="Draw the situations that rules respond to, or write them in CEDL, SQL or Dura."
      >
        {draft.mayEdit() && (
          <>
            <button onClick={() => setAdding("files")}>New text file</button>
            <button className="primary" onClick={() => setAdding("patterns")}>
              <Plus size={15} aria-hidden /> New pattern
            </button>
          </>
        )}
      </Heading>
      {!patterns.length && !draft.outline.texts.length && (
        <div className="card">
          <Empty icon={Workflow} title="No patterns yet">
            A pattern describes a situation, such as an order that is not shipped in time. Rules then say what to do
            about it.
          </Empty>
        </div>
      )}
      <div className="tiles">
        {patterns.map(({ section, name, value }) => {
          const pattern = asMapping(section === "rules" ? asMapping(value).pattern : value);
          const facts = [
            count(Object.keys(nodesOf(pattern)).length, "node"),
            pattern.correlation && `for each ${asText(pattern.correlation)}`,
            section === "rules" && "inside its rule",
          ];
          return (
            <a key={section + name} className="card tile" href={link("editor", section, name)}>
              <h2>
                <Workflow size={16} aria-hidden /> {name} <Errors findings={draft.findings(section, name)} />
              </h2>
              <p>{asText(pattern.description)}</p>
              <small>{facts.filter(Boolean).join(" · ")}</small>
            </a>
          );
        })}
        {draft.outline.texts.map(({ file, rules }) => (
          <a key={file} className="card tile" href={link("editor", "files", file)}>
            <h2>
              <FileCode size={16} aria-hidden /> {file}
              <Errors findings={draft.outline.findings.filter((finding) => finding.file === file)} />
            </h2>
            <p>{rules.join(", ")}</p>
            <small>{count(rules.length, "definition")}</small>
          </a>
        ))}
      </div>
      <h2>Building blocks</h2>
      <div className="card rows">
        {Object.entries(BLOCKS).map(([section, { title, noun }]) => (
          <div key={section} className="blocks">
            <h3>{title}</h3>
            <div className="row wrap">
              {draft.all(section).map(({ name }) => (
                <a key={name} className="chip" href={link("editor", section, name)}>
                  {name} <Errors findings={draft.findings(section, name)} />
                </a>
              ))}
              {section === "events" &&
                Object.keys(draft.outline.vocabulary.types)
                  .filter((type) => !draft.find("events", type))
                  .map((type) => (
                    <span key={type} className="chip quiet" title="Declared in a schema or a query">
                      {type}
                    </span>
                  ))}
              {section === "sources" && (draft.outline.has_hidden_sources || !draft.access.edits_sources) && (
                <span className="quiet">
                  {draft.access.edits_sources ? "Some" : "These"} can be changed only in the files.
                </span>
              )}
              {draft.mayEdit() && (section !== "sources" || draft.access.edits_sources) && (
                <button className="add" onClick={() => setAdding(section)}>
                  + New {noun}
                </button>
              )}
              {draft.mayEdit() && section === "events" && (
                <button className="add" onClick={() => setAdding("sample")}>
                  + From a sample
                </button>
              )}
            </div>
          </div>
        ))}
      </div>
      {adding === "sample" ? (
        <FromSample onClose={close} />
      ) : adding === "correlations" ? (
        <NewCorrelation onClose={close} onCreated={(name) => go("editor", adding, name)} />
      ) : (
        adding && <NewDeclaration section={adding} onClose={close} />
      )}
    </div>
  );
}

function NewDeclaration({ section, onClose }: { section: string; onClose: () => void }) {
  const draft = useDraft();
  const [name, setName] = useState("");
  const [notation, setNotation] = useState("sql");
  const isFile = section === "files";
  const { noun, fresh } = BLOCKS[section] ?? { noun: isFile ? "text file" : "pattern", fresh: () => ({ nodes: {} }) };
  const taken = isFile
    ? draft.outline.texts.map(({ file }) => file.replace(`.${notation}`, ""))
    : [
        ...draft.all(section).map((declared) => declared.name),
        ...(section === "events" ? Object.keys(draft.outline.vocabulary.types) : []),
      ];
  const trouble = whyNotAName(name, taken, isFile || section === "sources");
  const create = () => {
    if (isFile) draft.change([{ file: `${name}.${notation}`, text: "" }]);
    else draft.set(section, name, fresh(name));
    go("editor", section, isFile ? `${name}.${notation}` : name);
  };
  return (
    <Dialog
      title={`New ${noun}`}
      onClose={onClose}
      onSubmit={create}
      buttons={
        <button className="primary" disabled={!!trouble}>
          Create
        </button>
      }
    >
      <Labelled label="Name" help={name && trouble}>
        <input
          aria-label="Name"
          data-first
          spellCheck={false}
          value={name}
          onChange={(event) => setName(event.target.value)}
        />
      </Labelled>
      {isFile && (
        <Labelled label="Notation">
          <Select label="Notation" value={notation} options={NOTATIONS} onChange={setNotation} />
        </Labelled>
      )}
    </Dialog>
  );
}
