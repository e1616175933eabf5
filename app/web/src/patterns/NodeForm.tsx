import { Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { useDraft } from "../draft";
import { Code } from "../parts/Code";
import { IconButton, Labelled, Leftovers, NameInput, Picker, Select, Switch } from "../parts/controls";
import { Findings } from "../parts/Findings";
import type { Field, Finding, Mapping, Value } from "../types";
import {
  asList,
  asMapping,
  asText,
  freeName,
  inOneLine,
  isTrue,
  put,
  renameKey,
  typedFields,
  unlessEmpty,
} from "../values";
import { completing, earlierNodes, namesAt, namesEverywhere, outputsOf } from "./completion";
import { Entries } from "./Entries";
import { kindOf, KINDS, type KindKey } from "./kinds";
import { Precondition } from "./Precondition";
import { renamingEvent, renamingOutput } from "./renaming";
import { eventTypesFor, type Target } from "./target";
import * as wiring from "./wiring";

const INLET_TITLES = {
  after: "After",
  start: "Start",
  stop: "Stop",
  pause: "Pause",
  resume: "Resume",
  unless: "Unless",
};

export function NodeForm({
  target,
  name,
  onChoose,
}: {
  target: Target;
  name: string;
  onChoose: (name: string | null) => void;
}) {
  const draft = useDraft();
  const { pattern, findPattern } = target;
  const nodes = wiring.nodesOf(pattern);
  const node = nodes[name];
  const kind = kindOf(node);
  const { objects } = draft.outline.vocabulary;
  const findings = target.findingsAt(name);
  const keyOf = (finding: Finding) => finding.path[target.path.length + 2];
  const complete = completing([...outputsOf(node), ...namesAt(draft, pattern, name)], namesEverywhere(draft));
  const types = eventTypesFor(draft, pattern);

  const set = (key: string, value: Value | undefined, tag?: string) =>
    target.change(wiring.withNode(pattern, name, put(node, key, value)), tag && `${name}/${key}/${tag}`);
  const setInside = (key: string, inner: string, value: Value | undefined) => {
    const entries = put(asMapping(node[key]), inner, value);
    set(key, key === kind ? entries : unlessEmpty(entries), inner);
  };

  const shownKeys = new Set<string>();
  const field = (key: string, label: string, control: ReactNode, help?: string) => {
    shownKeys.add(key);
    return (
      <Labelled key={key} label={label} help={help}>
        {control}
        <Findings findings={findings.filter((finding) => keyOf(finding) === key)} />
      </Labelled>
    );
  };
  const code = (
    label: string,
    value: Value | undefined,
    onChange: (text: string) => void,
    placeholder = "",
    isValue = true,
  ) =>
    typeof value === "object" ? (
      <code title="Change it in the YAML view">{inOneLine(value)}</code>
    ) : (
      <Code
        label={label}
        language="expression"
        value={value ?? ""}
        placeholder={placeholder}
        readOnly={!target.mayEdit}
        complete={(context) => (isValue && context.state.sliceDoc(0, 1) !== "=" ? null : complete(context))}
        onChange={onChange}
      />
    );
  // The key that tells the kind stays, even while it is empty.
  const typed = (key: string) => (text: string) => set(key, key === kind ? text : unlessEmpty(text), "typed");
  const value = (key: string, label: string, placeholder: string, help?: string) =>
    field(key, label, code(label, node[key], typed(key), placeholder), help);
  const choice = (key: string, label: string, options: string[]) =>
    field(
      key,
      label,
      <Select label={label} value={asText(node[key])} options={options} onChange={(chosen) => set(key, chosen)} />,
    );
  const flag = (key: string, label: string) => (
    <Switch key={key} label={label} on={isTrue(node[key])} onChange={(on) => set(key, on ? "true" : undefined)} />
  );
  const condition = () =>
    field(
      "when",
      "Condition",
      code("Condition", node.when, typed("when"), "always", false),
      "Ctrl+Space lists the names you can use.",
    );
  const zone = () => value("zone", "Zone", node.calendar ? "the calendar's" : "UTC", "Such as Europe/Berlin.");
  const argumentsFor = (key: string, label: string, wanted: Field[], help: string) =>
    (wanted.length > 0 || key in node) &&
    field(
      key,
      label,
      <>
        {wanted.map((input) => (
          <div key={input.name} className="pair">
            <span>{input.name}</span>
            {code(
              `${label} ${input.name}`,
              asMapping(node[key])[input.name],
              (text) => setInside(key, input.name, unlessEmpty(text)),
              input.type,
            )}
          </div>
        ))}
        <Leftovers
          given={asMapping(node[key])}
          known={wanted.map((input) => input.name)}
          onChange={(left) => set(key, unlessEmpty(left))}
        />
      </>,
      help,
    );
  /** Another object or pattern keeps only the values that it has a use for. */
  const owner = (key: string, label: string, options: string[], under: string, fieldsOf: (name: string) => Field[]) => {
    const choose = (chosen: string) => {
      const wanted = fieldsOf(chosen).map((input) => input.name);
      const kept = Object.entries(asMapping(node[under])).filter(([inner]) => wanted.includes(inner));
      target.change(
        wiring.withNode(pattern, name, put(put(node, key, chosen), under, unlessEmpty(Object.fromEntries(kept)))),
      );
    };
    return field(key, label, <Select label={label} value={asText(node[key])} options={options} onChange={choose} />);
  };
  const keyParts = (object: string) => objects[object]?.key ?? [];
  const inputsOf = (other: string) => typedFields(findPattern(other).inputs);
  const renameEntry = (key: string, from: string, to: string) => {
    if (key === "signal") return target.rename(renamingOutput(draft, name, from, to));
    if (key === "events") return target.rename(renamingEvent(name, from, to));
    const renamed = wiring.withNode(pattern, name, put(node, key, renameKey(asMapping(node[key]), from, to)));
    target.change(wiring.withRenamedPort(renamed, name, from, to));
  };
  const entries = (key: string, noun: string, control: (inner: string, value: Value) => ReactNode) => (
    <Entries
      noun={noun}
      entries={asMapping(node[key])}
      onChange={(changed) => target.change(wiring.withNode(pattern, name, put(node, key, changed)))}
      onRename={(from, to) => renameEntry(key, from, to)}
    >
      {control}
    </Entries>
  );
  const addEntry = (key: string, wanted: string, entry: string) => {
    const before = asMapping(node[key]);
    set(key, put(before, freeName(wanted, Object.keys(before)), entry));
  };

  const forms: Record<KindKey, () => ReactNode[]> = {
    event: () => [choice("event", "Event type", types), condition()],
    when: () => [condition()],
    every: () => [value("every", "Interval", "1m"), zone()],
    cron: () => [value("cron", "Times", "0 9 * * mon-fri", "Minute, hour, day, month and weekday."), zone()],
    cases: () => [
      choice("event", "Event type", types),
      field(
        "cases",
        "Cases",
        <>
          {entries("cases", "case", (inner, test) =>
            code(`Case ${inner}`, test, (text) => setInside("cases", inner, text), "a condition", false),
          )}
          <button className="add" onClick={() => addEntry("cases", "case", "true")}>
            + Add a case
          </button>
        </>,
      ),
    ],
    events: () => [
      field(
        "events",
        "Events",
        <>
          {entries("events", "event", (inner, type) => (
            <Select
              label={`Type of ${inner}`}
              value={asText(type)}
              options={types}
              onChange={(chosen) => setInside("events", inner, chosen)}
            />
          ))}
          <Picker
            label="Add an event"
            groups={{ "Event types": types }}
            onPick={(type) => addEntry("events", "abcdefgh"[Object.keys(asMapping(node.events)).length] ?? "e", type)}
          />
        </>,
      ),
      condition(),
      value("within", "Within", "10m", "The greatest span of one combination."),
    ],
    object: () => [
      owner("object", "Business object", Object.keys(objects), "key", keyParts),
      argumentsFor("key", "Key", keyParts(asText(node.object)), "A value, or = and an expression."),
      condition(),
      flag("on_change", "Only when the result changes"),
    ],
    timer: () => [
      value("timer", "Duration", "10m", "Such as 30s or 2h, or = and an expression."),
      flag("restart", "A new start restarts it"),
      flag("once", "Fire once until it is cleared"),
    ],
    pattern: () => [
      owner(
        "pattern",
        "Pattern",
        draft.all("patterns").flatMap((other) => (other.name === target.name ? [] : other.name)),
        "with",
        inputsOf,
      ),
      argumentsFor("with", "Input", inputsOf(asText(node.pattern)), "A value, or = and an expression."),
    ],
    signal: () => [
      field(
        "signal",
        "Outputs",
        <>
          {entries("signal", "output", (inner, output) =>
            code(`Output ${inner}`, output, (text) => setInside("signal", inner, text), "=expression"),
          )}
          <Picker
            label="Add an output"
            groups={{
              ...Object.fromEntries(
                earlierNodes(draft, pattern, name).map((earlier) => [
                  `From ${earlier.name}`,
                  (earlier.inside ?? []).flatMap((part) =>
                    part.inside?.length
                      ? part.inside.map((deeper) => `${earlier.name}.${part.name}.${deeper.name}`)
                      : `${earlier.name}.${part.name}`,
                  ),
                ]),
              ),
              Other: [["now()", "An expression of my own"]],
            }}
            onPick={(read) => addEntry("signal", read.includes(".") ? read.split(".").at(-1)! : "value", `=${read}`)}
          />
        </>,
        "What rules can put into their actions.",
      ),
      value("silence", "Then stay silent for", "not at all"),
      node.silence !== undefined && (
        <Switch
          key="shared"
          label="Silence other sessions too"
          on={node.silence_per !== undefined}
          onChange={(on) => set("silence_per", on ? [] : undefined)}
        />
      ),
      node.silence_per !== undefined &&
        field(
          "silence_per",
          "Only those with the same",
          [...new Set([...outputsOf(node).map((output) => output.name), ...asList(node.silence_per).map(asText)])].map(
            (output) => {
              const per = asList(node.silence_per);
              const toggle = (on: boolean) =>
                set("silence_per", on ? [...per, output] : per.filter((other) => other !== output));
              return <Switch key={output} label={output} on={per.includes(output)} onChange={toggle} />;
            },
          ),
        ),
      value("limit", "Most firings in a session", "no limit"),
      flag("reset", "Start over after firing"),
    ],
  };

  const wires = wiring.wiresOf(pattern, findPattern);
  const portsFor = (inlet: wiring.Inlet) =>
    Object.entries(nodes)
      .filter(([other]) => inlet === "unless" || !wiring.makesCycle(other, name, wires))
      .flatMap(([other, declared]) =>
        wiring.portsOf(declared, findPattern).map((port) => wiring.writePort(other, port)),
      );
  const isGated = !!(node.after || node.start);
  const own = forms[kind]();
  const preconditions = [
    ...wiring
      .inletsOf(node)
      .filter((inlet) => inlet !== "unless" || isGated || node.unless)
      .map((inlet) =>
        field(
          inlet,
          INLET_TITLES[inlet],
          <Precondition
            inlet={inlet}
            value={node[inlet]}
            ports={portsFor(inlet)}
            onChange={(wired) => set(inlet, wired)}
          />,
        ),
      ),
    kind !== "events" &&
      (isGated || node.within) &&
      value("within", "Within", "any time", "Older activations do not count."),
    (["timer", "every", "cron"].includes(kind) || node.within || node.calendar) &&
      value("calendar", "Calendar", "none", "With the name of a calendar, only its working time counts."),
  ];
  const rename = (to: string) => {
    target.renameNode(name, to);
    onChoose(to);
  };

  return (
    <fieldset className="stack" disabled={!target.mayEdit}>
      <div>
        <div className="row">
          <h2>{KINDS[kind].title}</h2>
          <IconButton
            icon={Trash2}
            label="Remove this node"
            onClick={() => target.change(wiring.withoutNode(pattern, name))}
          />
        </div>
        <p className="quiet">{KINDS[kind].about}</p>
      </div>
      <Findings findings={findings.filter((finding) => !shownKeys.has(keyOf(finding)))} />
      <Labelled label="Name">
        <NameInput label="Node name" name={name} taken={[...Object.keys(nodes), "cause"]} onRename={rename} />
      </Labelled>
      {kind === "signal" || kind === "when"
        ? [preconditions[0], ...own, ...preconditions.slice(1)]
        : [...own, ...preconditions]}
    </fieldset>
  );
}

/** A new node of a kind, already as complete as the application allows. */
export function freshNode(kind: KindKey, choices: Record<string, string[]>): Mapping {
  const entries = Object.entries(KINDS[kind].fresh as Mapping);
  return Object.fromEntries(entries.map(([key, value]) => [key, value === "" ? (choices[key]?.[0] ?? "") : value]));
}
