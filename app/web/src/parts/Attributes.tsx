import { inOneLine } from "../values";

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
