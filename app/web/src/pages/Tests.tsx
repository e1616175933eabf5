import { CircleCheck, CircleX, FlaskConical } from "lucide-react";
import { useApi } from "../api";
import { useDraft } from "../draft";
import { count } from "../format";
import { Heading } from "../parts/controls";
import { Empty, Loaded } from "../parts/states";
import { link } from "../route";

interface Result {
  name: string;
  file: string;
  differences: string[];
}

export function Tests() {
  const draft = useDraft();
  const query = useApi<Result[]>("tests", { body: { edits: draft.edits }, stamp: draft.outline.revision });
  return (
    <div className="page">
      <Heading
        title="Tests"
        about="Each test plays some events to the rules, with your edits, and compares the responses."
      >
        <button disabled={query.isFetching} onClick={() => query.refetch()}>
          Run again
        </button>
      </Heading>
      <Loaded query={query} waiting="Running the tests…">
        {(results) =>
          results.length ? (
            <>
              <h2 role="status">
                {results.filter((result) => !result.differences.length).length} of {count(results.length, "test")}{" "}
                passed
              </h2>
              <ul className="card rows">
                {results
                  .toSorted((a, b) => Math.sign(b.differences.length) - Math.sign(a.differences.length))
                  .map((result) => (
                    <TestRow key={JSON.stringify([result.file, result.name])} result={result} />
                  ))}
              </ul>
            </>
          ) : (
            <div className="card">
              <Empty icon={FlaskConical} title="No tests yet">
                Open <a href={link("rules")}>a rule</a>, try it on some events, and choose <b>Keep as a test</b>.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </div>
  );
}

function TestRow({ result: { name, file, differences } }: { result: Result }) {
  const draft = useDraft();
  const [Icon, tone, verdict] = differences.length ? [CircleX, "error", "failed"] : [CircleCheck, "good", "passed"];
  return (
    <li className="stack tight">
      <div className="row">
        <Icon size={16} className={tone} aria-label={verdict} />
        {draft.find("tests", name) ? <a href={link("editor", "tests", name)}>{name}</a> : name}
        <small>{file}</small>
      </div>
      {differences.length > 0 && <pre>{differences.join("\n")}</pre>}
    </li>
  );
}
