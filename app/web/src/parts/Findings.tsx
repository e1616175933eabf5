import { CircleAlert, TriangleAlert } from "lucide-react";
import { sentence } from "../format";
import { link } from "../route";
import type { Finding } from "../types";
import { Words } from "./states";

const EDITED = ["patterns", "actions", "correlations", "events", "measures", "entities", "params"];

function pageOf({ path: [section, name, key, inner, node], file }: Finding): string | undefined {
  if (/\.(cedl|sql|dura)$/i.test(file)) return link("editor", "files", file);
  if (section === "rules" && name)
    return key === "pattern" && inner ? link("editor", section, name, node ?? "") : link("rules", name);
  if (section === "patterns" && key === "nodes" && inner) return link("editor", section, name, inner);
  return EDITED.includes(section) && name ? link("editor", section, name) : undefined;
}

/** With `placed`, each says where it is, and leads there. */
export function Findings({
  findings,
  placed,
  onFollow,
}: {
  findings: Finding[];
  placed?: boolean;
  onFollow?: () => void;
}) {
  if (!findings.length) return null;
  return (
    <ul className="findings">
      {findings.map((finding, n) => {
        const Icon = finding.severity === "error" ? CircleAlert : TriangleAlert;
        const place = finding.line ? `${finding.file}:${finding.line}` : finding.file;
        const page = pageOf(finding);
        return (
          <li key={n} className={finding.severity}>
            <Icon size={14} aria-label={finding.severity} />
            <span>
              <Words text={[finding.message, finding.hint].filter(Boolean).map(sentence).join(". ")} />
            </span>
            {placed && page && (
              <a href={page} onClick={onFollow} title={place}>
                {finding.path[1] ?? place}
              </a>
            )}
            {placed && !page && <span className="quiet">{place}</span>}
          </li>
        );
      })}
    </ul>
  );
}

export const errorsIn = (findings: Finding[]) => findings.filter((finding) => finding.severity === "error");
