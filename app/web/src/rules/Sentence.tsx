import { X } from "lucide-react";
import { Fragment, type ReactNode } from "react";
import { useDraft } from "../draft";
import { Code } from "../parts/Code";
import { IconButton, Leftovers, Picker } from "../parts/controls";
import { completing, namesEverywhere } from "../patterns/completion";
import type { Mapping, Value } from "../types";
import { asMapping, asText, inOneLine, put, unlessEmpty } from "../values";
import { fromTemplate, loneName, toTemplate } from "./templates";
import { TypedInput } from "./TypedInput";
import { type Blank, valueAt, withValueAt, type Wording } from "./wording";

/** The description with `fill` in its blanks, and the blanks that it does not mention. */
function filled({ text, blanks }: Wording, fill: (blank: Blank) => ReactNode): [ReactNode[], Blank[]] {
  const parts = text.split(/\{([^{}]*)\}/);
  const blankAt = (n: number) => (n % 2 ? blanks.find((blank) => blank.field.name === parts[n]) : undefined);
  const nodes = parts.map((part, n) => (
    <Fragment key={n}>{blankAt(n) ? fill(blankAt(n)!) : n % 2 ? `{${part}}` : part}</Fragment>
  ));
  return [nodes, blanks.filter((blank) => !parts.some((_, n) => blankAt(n) === blank))];
}

const Fact = ({ name }: { name: string }) => <span className="fact">{name.replace(/^\$/, "")}</span>;

function InWords({ blank, value }: { blank: Blank; value: Value | undefined }) {
  const given = value ?? blank.field.default;
  if (given === undefined) return <Fact name={blank.field.name} />;
  if (typeof given !== "string" || !given.startsWith("=")) return <b>{inOneLine(given)}</b>;
  const template = toTemplate(given);
  if (template === undefined) return <Fact name="a formula" />;
  return <b>{template.split(/\{([^{}]*)\}/).map((part, n) => (n % 2 ? <Fact key={n} name={part} /> : part))}</b>;
}

export function Sentence({ wording, values }: { wording: Wording; values: Mapping }) {
  return filled(wording, (blank) => <InWords blank={blank} value={valueAt(values, blank.path)} />)[0];
}

interface FormProps {
  wording: Wording;
  values: Mapping;
  /** Names that the situation offers. */
  facts: string[];
  showsFormulas: boolean;
  onChange: (values: Mapping, tag: string) => void;
}

export function SentenceForm({ wording, values, facts, showsFormulas, onChange }: FormProps) {
  const draft = useDraft();
  const params = draft.all("params").map(({ name }) => `$${name}`);

  const control = ({ field, path, inherits }: Blank) => {
    const value = valueAt(values, path);
    const text = asText(value);
    const set = (changed: Value | undefined) => onChange(withValueAt(values, path, changed), path.join("/"));
    const inherited = inherits && facts.find((fact) => fact.replace(/^\$/, "") === field.name);
    const placeholder = inherited ? `the situation's ${field.name}` : undefined;
    if (showsFormulas && typeof value !== "object") {
      const complete = completing(
        facts.map((name) => ({ name })),
        namesEverywhere(draft),
      );
      return (
        <Code
          label={field.name}
          language="expression"
          value={text}
          placeholder={placeholder ?? field.type}
          readOnly={!draft.mayEdit()}
          complete={(context) => (context.state.sliceDoc(0, 1) === "=" ? complete(context) : null)}
          onChange={(typed) => set(unlessEmpty(typed))}
        />
      );
    }
    const isText = field.type === "string" && !field.choices?.length && typeof value !== "object";
    const template = isText ? toTemplate(text) : undefined;
    if (text.startsWith("=") && template === undefined) {
      return (
        <span className="chip fact">
          {loneName(text)?.replace(/^\$/, "") ?? "a formula"}
          <IconButton icon={X} label={`Clear ${field.name}`} onClick={() => set(undefined)} />
        </span>
      );
    }
    const offer = (names: string[]) => names.map((name): [string, string] => [name, name.replace(/^\$/, "")]);
    return (
      <span className="blank">
        <TypedInput
          field={field}
          value={template ?? value}
          placeholder={placeholder}
          onChange={(typed) => set(isText && typed ? fromTemplate(asText(typed)) : typed)}
        />
        {facts.length + params.length > 0 && (
          <Picker
            label={`Put a value into ${field.name}`}
            shown="+"
            groups={{ "From the situation": offer(facts), Parameters: offer(params) }}
            onPick={(name) => set(isText ? fromTemplate(`${template}{${name}}`) : `=${name}`)}
          />
        )}
      </span>
    );
  };

  const [sentence, others] = filled(wording, control);
  return (
    <>
      <div className="sentence">{sentence}</div>
      {others.map((blank) => (
        <div key={blank.path.join()} className="pair">
          <span>{blank.field.name}</span>
          <div>{control(blank)}</div>
        </div>
      ))}
      {["with", "key", "set"].map((key) => (
        <Leftovers
          key={key}
          given={asMapping(values[key])}
          known={wording.blanks.flatMap(({ path }) => (path[0] === key ? path.slice(1) : []))}
          onChange={(left) => onChange(put(values, key, key === "with" ? unlessEmpty(left) : left), "")}
        />
      ))}
    </>
  );
}
