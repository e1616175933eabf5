import type { FileDifference } from "../types";

const SIGNS = { same: " ", added: "+", removed: "−" };

export function Differences({ files }: { files: FileDifference[] }) {
  return files.map(({ file, hunks }) => (
    <figure key={file} className="difference">
      <figcaption>{file}</figcaption>
      {hunks.map((lines, hunk) => (
        <div key={hunk}>
          {lines.map(({ change, number, text }, n) => (
            <div key={n} className={change}>
              <span aria-hidden>{number}</span>
              <span>{SIGNS[change]}</span>
              {text === null ? <i>not shown in the console</i> : <span>{text}</span>}
            </div>
          ))}
        </div>
      ))}
    </figure>
  ));
}
