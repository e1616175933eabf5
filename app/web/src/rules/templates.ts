// `="Job " + jobId` is shown and typed as `Job {jobId}`, so that a message needs no expression.

const PART = /\s*(?:"((?:""|[^"{}])*)"|(\$?[\p{L}_][\p{L}\d_.]*))\s*(\+|$)/uy;
const NAME = /\{(\$?[\p{L}_][\p{L}\d_.]*)\}/u;

/** Undefined for an expression that is more than names and text joined. */
export function toTemplate(value: string): string | undefined {
  if (!value.startsWith("=")) return value;
  const parts: RegExpExecArray[] = [];
  PART.lastIndex = 1;
  for (let part; parts.at(-1)?.[3] !== "" && (part = PART.exec(value));) parts.push(part);
  // Until a text has come, `+` may add numbers.
  const adds = parts.length > 1 && parts[0][2] && parts[1][2];
  if (parts.at(-1)?.[3] !== "" || adds) return undefined;
  return parts.map(([, text, name]) => (name ? `{${name}}` : text.replaceAll('""', '"'))).join("");
}

export function fromTemplate(template: string): string {
  const parts = template.split(NAME);
  const quoted = (text: string) => `"${text.replaceAll('"', '""')}"`;
  if (parts.length === 1) return /^(=|~$|null$)/i.test(template) ? `=${quoted(template)}` : template;
  if (parts.length === 3 && !parts[0] && !parts[2]) return `=${parts[1]}`;
  const written = parts.flatMap((part, n) =>
    n % 2 ? part : part || (n === 2 && !parts[0] && parts.length > 3) ? quoted(part) : [],
  );
  return `=${written.join(" + ")}`;
}

/** The name, if the value is nothing but one. */
export const loneName = (value: string) => /^=\s*(\$?[\p{L}_][\p{L}\d_.]*)\s*$/u.exec(value)?.[1];
