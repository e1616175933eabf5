import { inOneLine } from "../values";

/** As `Attributes` shows them. */
export const inWords = (data: Record<string, unknown>) =>
  Object.entries(data)
    .map(([name, value]) => `${name} ${inOneLine(value)}`)
    .join(" ");

const plain = (text: string) => text.toLowerCase().replace(/\s+/g, " ").trim();

export const holds = (shown: (string | null)[], sought: string) => plain(shown.join(" ")).includes(plain(sought));

export function Attributes({ data }: { data: Record<string, unknown> }) {
  return (
    <span className="attributes">
      {Object.entries(data).map(([name, value]) => (
        <span key={name}>
          <span className="quiet">{name}</span> <bdi>{inOneLine(value)}</bdi>
        </span>
      ))}
    </span>
  );
}
