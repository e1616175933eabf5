// A pattern's nodes as a graph, and the changes that keep its references whole.

import type { Mapping, Value } from "../types";
import { asList, asMapping, asText, isMapping, put, renameKey, unlessEmpty } from "../values";
import { kindOf } from "./kinds";

export type Inlet = "after" | "start" | "stop" | "pause" | "resume" | "unless";
export type FindPattern = (name: string) => Mapping;

export interface Wire {
  from: string;
  port: string;
  to: string;
  inlet: Inlet;
  /** As the YAML has it: `node`, or `node.port`. */
  written: string;
}

const INLETS: Inlet[] = ["after", "start", "stop", "pause", "resume", "unless"];
const SET_OFF_BY_ANY: Inlet[] = ["stop", "pause", "resume"];

export const nodesOf = (pattern: Mapping): Record<string, Mapping> =>
  Object.fromEntries(Object.entries(asMapping(pattern.nodes)).map(([name, node]) => [name, asMapping(node)]));

export const signalsOf = (pattern: Mapping) =>
  Object.entries(nodesOf(pattern)).flatMap(([name, node]) => ("signal" in node ? [name] : []));

export const inletsOf = (node: Mapping): Inlet[] =>
  kindOf(node) === "timer" ? ["start", "stop", "pause", "resume", "unless"] : ["after", "unless"];

/** The default port comes first. */
export function portsOf(node: Mapping, findPattern: FindPattern): string[] {
  switch (kindOf(node)) {
    case "signal":
      return [];
    case "timer":
      return ["fired", "stopped", "cleared"];
    case "every":
    case "cron":
      return ["tick"];
    case "events":
      return ["true"];
    case "cases":
      return [...Object.keys(asMapping(node.cases)), "default"];
    case "pattern":
      return signalsOf(findPattern(asText(node.pattern)));
    default:
      return ["true", "false"];
  }
}

/** The pattern of any rule; a short one is an event condition and its signal. */
export function patternOfRule(rule: Mapping, findPattern: FindPattern): Mapping {
  if (rule.pattern !== undefined) return isMapping(rule.pattern) ? rule.pattern : findPattern(asText(rule.pattern));
  if (rule.event === undefined) return {};
  const nodes = { event: put({ event: rule.event }, "when", rule.when), signal: { signal: {}, after: "event" } };
  return put({ nodes }, "correlation", rule.correlation);
}

function references(precondition?: Value): string[] {
  if (precondition === undefined) return [];
  return typeof precondition === "string" ? [precondition] : Object.values(precondition).flatMap(references);
}

function split(written: string, nodes: Record<string, Mapping>): [node: string, port: string] {
  const dot = written.lastIndexOf(".");
  return Object.hasOwn(nodes, written) || dot < 0 ? [written, ""] : [written.slice(0, dot), written.slice(dot + 1)];
}

export function wiresOf(pattern: Mapping, findPattern: FindPattern): Wire[] {
  const nodes = nodesOf(pattern);
  return Object.entries(nodes).flatMap(([to, node]) =>
    inletsOf(node).flatMap((inlet) =>
      [...new Set(references(node[inlet]))].flatMap((written) => {
        const [from, named] = split(written, nodes);
        const ports = Object.hasOwn(nodes, from) ? portsOf(nodes[from], findPattern) : [];
        const port = named || ports[0];
        return ports.includes(port) ? [{ from, port, to, inlet, written }] : [];
      }),
    ),
  );
}

/** The nodes that come before one, by way of these inlets. */
export function ancestorsOf(name: string, wires: Wire[], inlets: Inlet[] = ["after", "start", "stop"]): string[] {
  const found = new Set([name]);
  for (const next of found) {
    for (const wire of wires) if (wire.to === next && inlets.includes(wire.inlet)) found.add(wire.from);
  }
  return [...found].slice(1);
}

export const makesCycle = (from: string, to: string, wires: Wire[]) =>
  from === to || ancestorsOf(from, wires, ["after", "start", ...SET_OFF_BY_ANY]).includes(to);

/** The first case or signal may change, so only a fixed default port goes unnamed. */
export const writePort = (name: string, port: string) =>
  ["true", "fired", "tick"].includes(port) ? name : `${name}.${port}`;

export function withPort(precondition: Value | undefined, inlet: Inlet, written: string): Value {
  if (!precondition) return written;
  if (references(precondition).includes(written)) return precondition;
  if (inlet === "unless") return [...asList(precondition), written];
  if (!isMapping(precondition))
    return { [SET_OFF_BY_ANY.includes(inlet) ? "any" : "all"]: [...asList(precondition), written] };
  const [word = "all", parts] = Object.entries(precondition)[0] ?? [];
  return { [word]: [...asList(parts), written] };
}

/** Changes each reference, or drops it; a group that is left with one member becomes that member. */
export function mapPorts(value: Value | undefined, change: (written: string) => string | undefined): Value | undefined {
  if (value === undefined) return undefined;
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return unlessEmpty(value.flatMap((part) => mapPorts(part, change) ?? []));
  const [word, parts] = Object.entries(value)[0] ?? [];
  const left = asList(mapPorts(parts, change));
  return left.length > 1 || (word && left.length === asList(parts).length) ? { [word!]: left } : left[0];
}

export const withNode = (pattern: Mapping, name: string, node: Mapping | undefined): Mapping =>
  put(pattern, "nodes", put(asMapping(pattern.nodes), name, node));

function mapWires(pattern: Mapping, change: (node: string, port: string) => string | undefined): Mapping {
  const nodes = nodesOf(pattern);
  const rewired = Object.entries(nodes).map(([name, node]) => {
    const each = (written: string) => change(...split(written, nodes));
    return [name, INLETS.reduce((changed, inlet) => put(changed, inlet, mapPorts(node[inlet], each)), node)];
  });
  return put(pattern, "nodes", Object.fromEntries(rewired));
}

const joined = (node: string, port: string) => (port ? `${node}.${port}` : node);

export const withoutNode = (pattern: Mapping, name: string) =>
  withNode(
    mapWires(pattern, (node, port) => (node === name ? undefined : joined(node, port))),
    name,
    undefined,
  );

export const withRenamedPort = (pattern: Mapping, name: string, from: string, to: string) =>
  mapWires(pattern, (node, port) => joined(node, node === name && port === from ? to : port));

const ALWAYS_EXPRESSIONS = ["when", "cases", "silence_per"];
const QUOTED = /\be"(?:\\.|[^"\\])*"|\be'(?:\\.|[^'\\])*'|"[^"]*"|'[^']*'|`[^`]*`/u.source;
const MENTIONS = new RegExp(
  `${QUOTED}|${/\b(time|id|type)\(\s*([\p{L}\d_]+)\s*\)|(?<![\p{L}\d_.$])([\p{L}\d_]+)(?=\.)/u.source}`,
  "gu",
);
const NAMES = new RegExp(`${QUOTED}|${/(?<![\p{L}\d_.$])(\$?[\p{L}\d_.]+)(\s*\()?/u.source}`, "gu");

function mapExpressions<T extends Value>(value: T, change: (text: string) => string, isExpression = false): T {
  if (typeof value === "string") return (isExpression || value.startsWith("=") ? change(value) : value) as T;
  if (Array.isArray(value)) return value.map((inner) => mapExpressions(inner, change, isExpression)) as T;
  const entries = Object.entries(value).map(([key, inner]) => [
    key,
    mapExpressions(inner, change, isExpression || ALWAYS_EXPRESSIONS.includes(key)),
  ]);
  return Object.fromEntries(entries);
}

/** Renames a node where expressions read it: before a dot, and in `time(node)` and its like. */
export const withRenamedMentions = <T extends Value>(value: T, from: string, to: string): T =>
  mapExpressions(value, (text) =>
    text.replace(MENTIONS, (whole, fact, inside, before) =>
      inside === from ? `${fact}(${to})` : before === from ? to : whole,
    ),
  );

/** For a name that expressions read, such as `$limit`, `order` or `late.order`. */
export const withRenamedName = <T extends Value>(value: T, from: string, to: string): T =>
  mapExpressions(value, (text) =>
    text.replace(NAMES, (whole, name?: string, call?: string) =>
      name && !call && `${name}.`.startsWith(`${from}.`) ? to + name.slice(from.length) : whole,
    ),
  );

export function withRenamedNode(pattern: Mapping, from: string, to: string): Mapping {
  const rewired = nodesOf(mapWires(pattern, (node, port) => joined(node === from ? to : node, port)));
  const nodes = Object.entries(rewired).map(([name, node]) => [name, withRenamedMentions(node, from, to)]);
  return put(pattern, "nodes", renameKey(Object.fromEntries(nodes), from, to));
}
