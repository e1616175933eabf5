// The names that an expression can use at one node.

import type { Completion, CompletionSource } from "@codemirror/autocomplete";
import type { Draft } from "../draft";
import { KEYWORDS, type Language } from "../parts/languages";
import type { Field, Mapping } from "../types";
import { asMapping, asText, typedFields } from "../values";
import { kindOf } from "./kinds";
import { ancestorsOf, nodesOf, signalsOf, wiresOf } from "./wiring";

export interface Name {
  name: string;
  detail?: string;
  inside?: Name[];
}

const named = (fields: Field[] = []): Name[] =>
  fields.map(({ name, type, fields }) => ({ name, detail: type, inside: fields?.map((name) => ({ name })) }));

export const outputsOf = (node: Mapping): Name[] => Object.keys(asMapping(node.signal)).map((name) => ({ name }));

/** What stands after `node.`; a timer and a check pass on what triggered them. */
function boundAt(draft: Draft, pattern: Mapping, name: string, depth = 0): Name[] {
  const { types, objects } = draft.outline.vocabulary;
  const node = nodesOf(pattern)[name] ?? {};
  switch (kindOf(node)) {
    case "event":
    case "cases":
      return named(types[asText(node.event)]);
    case "object":
      return [...named(objects[asText(node.object)]?.key), ...named(objects[asText(node.object)]?.attributes)];
    case "events":
      return Object.entries(asMapping(node.events)).map(([operand, type]) => ({
        name: operand,
        detail: asText(type),
        inside: named(types[asText(type)]),
      }));
    case "pattern": {
      const inner = draft.value("patterns", asText(node.pattern));
      return signalsOf(inner).flatMap((signal) => outputsOf(nodesOf(inner)[signal]));
    }
    default:
      return causeOf(draft, pattern, name, depth);
  }
}

function causeOf(draft: Draft, pattern: Mapping, name: string, depth = 0): Name[] {
  const wires = wiresOf(pattern, (other) => draft.value("patterns", other));
  const causes = wires.filter((wire) => wire.to === name && ["after", "start"].includes(wire.inlet));
  return depth > 4 ? [] : causes.flatMap((wire) => boundAt(draft, pattern, wire.from, depth + 1));
}

export function earlierNodes(draft: Draft, pattern: Mapping, name: string): Name[] {
  const wires = wiresOf(pattern, (other) => draft.value("patterns", other));
  return ancestorsOf(name, wires, ["after", "start"]).map((earlier) => ({
    name: earlier,
    detail: asText(nodesOf(pattern)[earlier].event) || "node",
    inside: boundAt(draft, pattern, earlier),
  }));
}

export function namesAt(draft: Draft, pattern: Mapping, name: string): Name[] {
  const earlier = earlierNodes(draft, pattern, name);
  const cause = earlier.length
    ? [{ name: "cause", detail: "what came last", inside: causeOf(draft, pattern, name) }]
    : [];
  const inputs = typedFields(pattern.inputs).map((input) => ({ name: `$${input.name}`, detail: input.type }));
  return [...earlier, ...boundAt(draft, pattern, name), ...cause, ...inputs];
}

export function namesEverywhere(draft: Draft): Name[] {
  const { types, objects, functions } = draft.outline.vocabulary;
  return [
    ...draft.all("params").map(({ name }) => ({ name: `$${name}`, detail: "parameter" })),
    ...Object.entries(objects).map(([name, kind]) => ({ name, detail: "object", inside: named(kind.attributes) })),
    ...Object.entries(types).map(([name, fields]) => ({ name, detail: "event type", inside: named(fields) })),
    ...functions.map((name) => ({ name, detail: "function" })),
  ];
}

/** `near` names are offered first. */
export function completing(near: Name[], far: Name[], language: Language = "expression"): CompletionSource {
  const offer = (names: Name[], boost: number): Completion[] =>
    names.map(({ name, detail }) => ({ label: name, detail, boost, apply: detail === "function" ? `${name}(` : name }));
  return (context) => {
    const typed = context.matchBefore(/[\w$]+(\[[^\]]*\])?(\.\w*)*/)?.text ?? "";
    const isQuoted =
      context.state.sliceDoc(context.state.doc.lineAt(context.pos).from, context.pos).split('"').length % 2 === 0;
    if (isQuoted || /^\d/.test(typed) || (!typed && !context.explicit)) return null;
    const path = typed.replace(/\[[^\]]*\]/, "").split(".");
    const from = context.pos - path.pop()!.length;
    const keywords = language === "yaml" ? [] : KEYWORDS[language].map((name) => ({ name }));
    let inside = [...near, ...far];
    for (const step of path) inside = inside.find(({ name, inside }) => name === step && inside?.length)?.inside ?? [];
    // In a text notation, what stands before a dot is a name of the query's own.
    if (!inside.length && language !== "expression") inside = far.flatMap((name) => name.inside ?? []);
    const options = path.length ? offer(inside, 0) : [...offer(near, 20), ...offer([...far, ...keywords], -20)];
    const distinct = new Map(options.toReversed().map((option) => [option.label, option]));
    return { from, options: [...distinct.values()], validFor: /^[\w$]*$/ };
  };
}
