import { ListChecks, Plus } from "lucide-react";
import { useState } from "react";
import { useDraft } from "../draft";
import { count } from "../format";
import { Heading } from "../parts/controls";
import { errorsIn } from "../parts/Findings";
import { Empty } from "../parts/states";
import { link } from "../route";
import { NewRule } from "../rules/NewRule";
import { isOn, RuleForm, RuleSwitch } from "../rules/RuleForm";
import { Sentence } from "../rules/Sentence";
import { branchesOf, situationOf, wordingOf } from "../rules/wording";
import type { Declared } from "../types";
import { asMapping, asText } from "../values";

const MOST_SHOWN = 200;

export function Rules({ route: [name] }: { route: string[] }) {
  const draft = useDraft();
  const declared = name && draft.find("rules", name);
  return declared ? <RuleForm key={name} declared={declared} /> : <RuleList />;
}

function RuleList() {
  const draft = useDraft();
  const [isAdding, setAdding] = useState(false);
  const [sought, setSought] = useState("");
  const rules = draft.all("rules");
  const matches = (text: string) => text.toLowerCase().includes(sought.toLowerCase());
  const shown = rules.filter((rule) => matches(rule.name + JSON.stringify(rule.value)));
  const written = draft.outline.texts.filter((text) => text.rules.some(matches));
  return (
    <div className="page">
      <Heading title="Rules" about="A rule says what to do when a situation occurs.">
        {rules.length > 5 && (
          <input
            type="search"
            aria-label="Find a rule"
            placeholder="Find a rule"
            value={sought}
            onChange={({ target }) => setSought(target.value)}
          />
        )}
        {draft.mayEdit() && (
          <button className="primary" onClick={() => setAdding(true)}>
            <Plus size={15} aria-hidden /> New rule
          </button>
        )}
      </Heading>
      <div className="card rows">
        {shown.slice(0, MOST_SHOWN).map((rule) => (
          <RuleRow key={rule.name} declared={rule} />
        ))}
        {shown.length > MOST_SHOWN && (
          <p className="quiet">And {shown.length - MOST_SHOWN} more. Search to find them.</p>
        )}
        {written.map(({ file, rules }) => (
          <p key={file} className="quiet">
            Written in <a href={link("editor", "files", file)}>{file}</a>: {rules.join(", ")}
          </p>
        ))}
        {!shown.length && !written.length && (
          <Empty icon={ListChecks} title={sought ? "No rule matches" : "No rules yet"}>
            {!sought && "Choose New rule, pick a situation, and say what should happen."}
          </Empty>
        )}
      </div>
      {isAdding && <NewRule onClose={() => setAdding(false)} />}
    </div>
  );
}

function RuleRow({ declared }: { declared: Declared }) {
  const draft = useDraft();
  const rule = asMapping(declared.value);
  const errors = errorsIn(draft.findings("rules", declared.name)).length;
  const branches = branchesOf(draft, rule);
  return (
    <div className="rule" data-on={isOn(rule)}>
      <RuleSwitch declared={declared} bare />
      <div>
        <h2>
          <a href={link("rules", declared.name)}>{declared.name}</a>
          {!isOn(rule) && <span className="badge">off</span>}
          {draft.status?.service?.warming?.names.includes(declared.name) && (
            <span className="badge warning">warming</span>
          )}
          {errors > 0 && <span className="badge error">{count(errors, "error")}</span>}
        </h2>
        {rule.description && <p className="quiet">{asText(rule.description)}</p>}
        <dl>
          <dt>When</dt>
          <dd>
            <Sentence wording={situationOf(draft, rule)} values={rule} />
          </dd>
          {branches.flatMap(({ signal, steps }) =>
            steps.flatMap((step, n) => [
              <dt key={`${signal} ${n}`}>{n ? "and" : branches.length > 1 ? `If ${signal}` : "Then"}</dt>,
              <dd key={`${signal} ${n} does`}>
                <Sentence wording={wordingOf(draft, step)} values={step} />
              </dd>,
            ]),
          )}
        </dl>
      </div>
    </div>
  );
}
