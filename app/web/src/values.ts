import type { Field, Mapping, Value } from "./types";

export const isMapping = (value: unknown): value is Mapping =>
  typeof value === "object" && value !== null && !Array.isArray(value);

// Files may hold anything while they are being written, so each reader says what shape it expects.
export const asMapping = (value?: Value): Mapping => (isMapping(value) ? value : {});
export const asText = (value?: Value): string => (typeof value === "string" ? value : "");
export const asList = (value?: Value): Value[] => (Array.isArray(value) ? value : value ? [value] : []);
export const isTrue = (value?: Value) => asText(value).toLowerCase() === "true";

/** A copy with one key set in its place, or removed. */
export function put(mapping: Mapping, key: string, value: Value | undefined): Mapping {
  if (value !== undefined) return { ...mapping, [key]: value };
  return Object.fromEntries(Object.entries(mapping).filter(([other]) => other !== key));
}

/** Nothing is written for an empty text, list or mapping. */
export function unlessEmpty<T extends Value>(value: T | undefined): T | undefined {
  return value === undefined || Object.keys(value).length === 0 ? undefined : value;
}

export const renameKey = (mapping: Mapping, from: string, to: string): Mapping =>
  Object.fromEntries(Object.entries(mapping).map(([key, value]) => [key === from ? to : key, value]));

export function freeName(wanted: string, taken: string[], separator = ""): string {
  let name = wanted;
  for (let number = 2; taken.includes(name); number++) name = `${wanted}${separator}${number}`;
  return name;
}

/** The `inputs` of a pattern or an action, or the application's `params`. */
export function typedFields(declared?: Value): Field[] {
  return Object.entries(asMapping(declared)).map(([name, typed]) => {
    const written = asText(typed) || asText(asMapping(typed).type);
    const type = written.replace(/^optional<(.*)>$/, "$1");
    const fallback = asMapping(typed).default;
    return { name, type, required: fallback === undefined && type === written, default: fallback };
  });
}

export function inOneLine(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inOneLine).join(", ")}]`;
  if (!isMapping(value)) return String(value);
  const entries = Object.entries(value).map(([key, inner]) => `${key}: ${inOneLine(inner)}`);
  return `{${entries.join(", ")}}`;
}
