import { CircleAlert, TriangleAlert } from "lucide-react";
import { useDraft } from "../draft";
import { sentence } from "../format";
import { link } from "../route";
import type { Declared, Finding } from "../types";
import { Words } from "./states";

function pageOf({ path: [section, name, key, inner, node], file }: Finding, declared?: Declared): string | undefined {
  if (/\.(cedl|sql|dura)$/i.test(file)) return link("editor", "files", file);
  if (section === "rules" && name)
    return key === "pattern" && inner ? link("editor", section, name, node ?? "") : link("rules", name);
  if (section === "patterns" && key === "nodes" && inner) return link("editor", section, name, inner);
  return declared ? link("editor", section, name) : undefined;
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
  const draft = useDraft();
  if (!findings.length) return null;
  return (
    <ul className="findings">
      {findings.map((finding, n) => {
        const Icon = finding.severity === "error" ? CircleAlert : TriangleAlert;
        const place = finding.line ? `${finding.file}:${finding.line}` : finding.file;
        const page = pageOf(finding, draft.find(finding.path[0], finding.path[1]));
        const [hint, ...more] = finding.hint.split("\n");
        return (
          <li key={n} className={finding.severity}>
            <Icon size={14} aria-label={finding.severity} />
            <span>
              <Words text={[finding.message, hint].filter(Boolean).map(sentence).join(". ")} />
              {more.length > 0 && <pre>{more.join("\n")}</pre>}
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
