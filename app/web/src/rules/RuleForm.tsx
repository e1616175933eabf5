import { X } from "lucide-react";
import { useState } from "react";
import { useDraft } from "../draft";
import { Code } from "../parts/Code";
import { Heading, IconButton, type Option, Picker, Switch } from "../parts/controls";
import { Findings } from "../parts/Findings";
import { Managing } from "../parts/Managing";
import { Warming } from "../parts/service";
import { completing, namesEverywhere } from "../patterns/completion";
import { whereItIs } from "../patterns/TextEditors";
import { link } from "../route";
import { Trial } from "../trial/Trial";
import type { Declared, Finding, Mapping } from "../types";
import { asMapping, asText, put, unlessEmpty } from "../values";
import { SentenceForm } from "./Sentence";
import { branchesOf, factsOf, patternOf, situationOf, wordingOf } from "./wording";

export const isOn = (rule: Mapping) => asText(rule.enabled).toLowerCase() !== "false";

export function RuleSwitch({ declared, bare }: { declared: Declared; bare?: boolean }) {
  const draft = useDraft();
  const rule = asMapping(declared.value);
  const change = (on: boolean) =>
    draft.set(
      "rules",
      declared.name,
      on ? put(rule, "enabled", undefined) : put({ enabled: "", ...rule }, "enabled", "false"),
    );
  return (
    <Switch
      label={bare ? `${declared.name} is on` : isOn(rule) ? "On" : "Off"}
      bare={bare}
      on={isOn(rule)}
      disabled={!draft.mayEdit(declared)}
      onChange={change}
    />
  );
}

/** Hints such as "write with: {…}" are for those who edit the YAML. */
const withoutYaml = (findings: Finding[]) =>
  findings.map((finding) => (/[{}]|`with`/.test(finding.hint) ? { ...finding, hint: "" } : finding));

export function RuleForm({ declared }: { declared: Declared }) {
  const draft = useDraft();
  const [showsFormulas, setShowsFormulas] = useState(false);
  const { name } = declared;
  const rule = asMapping(declared.value);
  const { types, objects, requests } = draft.outline.vocabulary;
  const set = (changed: Mapping, tag?: string) => draft.set("rules", name, changed, tag);
  const findings = withoutYaml(draft.findings("rules", name));
  const isUnder = (finding: Finding, path: string[]) => path.every((key, n) => finding.path[n + 2] === key);
  const branches = branchesOf(draft, rule);
  const stepPaths = branches.flatMap(({ path, steps }) => steps.map((_, n) => [...path, String(n)]));

  const option = (step: Mapping): Option => [
    JSON.stringify(step),
    wordingOf(draft, step).text.replace(/\{[^{}]*\}/g, "…"),
  ];
  const catalogue = {
    Actions: [...draft.all("actions").map((action) => action.name), ...Object.keys(requests)].map((action) =>
      option({ do: action }),
    ),
    Events: Object.keys(types).map((type) => option({ emit: type })),
    "Business objects": Object.entries(objects).flatMap(([update, { operations }]) => [
      ...Object.entries(operations).map(([operation, type]) =>
        option({ update, key: {}, [operation]: type ? "1" : {} }),
      ),
      option({ update, key: {}, delete: "true" }),
    ]),
  };
  const formula = (
    label: string,
    owner: Mapping,
    key: string,
    facts: string[],
    change: (owner: Mapping, tag: string) => void,
  ) => (
    <div className="pair">
      <span>{label}</span>
      <Code
        label={label}
        language="expression"
        value={asText(owner[key])}
        placeholder={key === "when" ? "always" : "once"}
        readOnly={!draft.mayEdit(declared)}
        complete={completing(
          facts.map((name) => ({ name })),
          namesEverywhere(draft),
        )}
        onChange={(text) => change(put(owner, key, unlessEmpty(text)), key)}
      />
    </div>
  );
  const thenLast = (changed: Mapping, tag: string) =>
    set(put(put(changed, "then", undefined), "then", changed.then), tag);
  const patternPage =
    typeof rule.pattern === "string" ? link("editor", "patterns", rule.pattern) : link("editor", "rules", name);

  return (
    <div className="page">
      <Heading title={name} about={asText(rule.description) || whereItIs(declared)} back={[link("rules"), "all rules"]}>
        <Switch label="Show formulas" on={showsFormulas} onChange={setShowsFormulas} />
        <RuleSwitch declared={declared} />
        <Managing subject={declared} page={["rules"]} then="rules" />
      </Heading>
      <Warming name={name} />
      <fieldset className="stack" disabled={!draft.mayEdit(declared)}>
        <section className="card clause" aria-label="When">
          <h2>When</h2>
          <div className="stack">
            <SentenceForm
              wording={situationOf(draft, rule)}
              values={rule}
              facts={[]}
              showsFormulas={showsFormulas}
              onChange={set}
            />
            {showsFormulas &&
              rule.event &&
              formula("Condition", rule, "when", factsOf(draft, rule, ""), rule.when ? set : thenLast)}
            {rule.silence && <p className="quiet">After responding, it stays silent for {asText(rule.silence)}.</p>}
            <Findings findings={findings.filter((finding) => !stepPaths.some((path) => isUnder(finding, path)))} />
          </div>
          <a href={patternPage}>{rule.event ? "Open as YAML" : "Open the pattern"}</a>
        </section>
        {branches.map(({ signal, path, steps }) => {
          const facts = factsOf(draft, rule, signal);
          const setSteps = (changed: Mapping[], tag?: string) =>
            set(
              put(
                rule,
                "then",
                path[1] === undefined ? changed : put(asMapping(rule.then), signal, unlessEmpty(changed)),
              ),
              tag,
            );
          const title = branches.length > 1 ? `If ${signal}` : "Then";
          return (
            <section key={signal} className="card clause" aria-label={title}>
              <h2>{title}</h2>
              <div className="stack">
                {steps.map((step, n) => {
                  const change = (changed: Mapping, tag: string) =>
                    setSteps(steps.with(n, changed), `${signal}/${n}/${tag}`);
                  const known = step.for_each ? ["item", ...facts] : facts;
                  return (
                    <div key={n} className="step">
                      <div className="stack tight">
                        <SentenceForm
                          wording={wordingOf(draft, step)}
                          values={step}
                          facts={known}
                          showsFormulas={showsFormulas}
                          onChange={change}
                        />
                        {showsFormulas && formula("Only if", step, "when", known, change)}
                        {showsFormulas && formula("For each of", step, "for_each", facts, change)}
                        {!showsFormulas && step.when && <small>Only if a condition holds.</small>}
                        {!showsFormulas && step.for_each && <small>Once for each item of a list.</small>}
                        <Findings findings={findings.filter((finding) => isUnder(finding, [...path, String(n)]))} />
                      </div>
                      <IconButton
                        icon={X}
                        label={`Remove action ${n + 1}`}
                        onClick={() => setSteps(steps.toSpliced(n, 1))}
                      />
                    </div>
                  );
                })}
                {!steps.length && <p className="quiet">Nothing happens yet.</p>}
                <Picker
                  label="Add an action"
                  groups={catalogue}
                  onPick={(step) => setSteps([...steps, JSON.parse(step)])}
                />
              </div>
            </section>
          );
        })}
      </fieldset>
      <div className="card">
        <Trial brief subject={declared} pattern={patternOf(draft, rule)} />
      </div>
    </div>
  );
}
