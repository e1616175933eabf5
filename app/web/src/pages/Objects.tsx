import { Database } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useApi, withQuery } from "../api";
import { useDraft, useSettled } from "../draft";
import { count, duration, moment, secondsBetween } from "../format";
import { Attributes } from "../parts/Attributes";
import { Heading } from "../parts/controls";
import { Plot } from "../parts/Plot";
import { useSince, WithService } from "../parts/service";
import { Empty, Loaded, Notice, Words } from "../parts/states";
import { link, storyLink } from "../route";
import type { ObjectKind } from "../types";

interface Instances {
  total: number;
  newest: { key: Record<string, unknown>; time: string; values: Record<string, unknown> | null }[];
}

interface ActionRun {
  instance: string;
  action: string;
  inputs: Record<string, unknown>;
  state: "running" | "succeeded" | "failed" | "unknown";
  reason: string | null;
  requested: string;
  initiated: string | null;
  ended: string | null;
  steps: ActionRun[];
}

const ACTIONS = "(actions)";
const keyText = (key: Record<string, unknown>) => Object.values(key).join(",");

interface DeployedObject extends ObjectKind {
  readers: string[];
  updaters: string[];
}

interface Deployed {
  objects: Record<string, DeployedObject>;
  has_actions: boolean;
}

export function Objects({ route: [wanted] }: { route: string[] }) {
  return (
    <div className="page full">
      <Heading
        title="Objects and actions"
        about="What the service remembers of your business, and the actions that it has run."
      />
      <WithService>
        <Tabs wanted={wanted} />
      </WithService>
    </div>
  );
}

function Tabs({ wanted }: { wanted?: string }) {
  const { outline, status } = useDraft();
  const query = useApi<Deployed>("objects", { stamp: status?.service?.version });
  const content = ({ objects, has_actions }: Deployed) => {
    const names = [...Object.keys(objects), ...(has_actions ? [ACTIONS] : [])];
    const chosen = wanted ?? names[0];
    const absent = chosen ? (
      <Empty icon={Database} title={`The running version has no ${chosen}`}>
        {chosen in outline.vocabulary.objects && <a href={link("versions")}>Deploy it first.</a>}
      </Empty>
    ) : (
      <Empty icon={Database} title="The running version has no business objects or complex actions">
        A measure keeps a number, such as a host's load, and an entity keeps attributes. Add one under{" "}
        <a href={link("editor")}>Building blocks</a>.
      </Empty>
    );
    return (
      <>
        {names.length > 0 && (
          <nav className="tabs" aria-label="Objects">
            {names.map((name) => (
              <a key={name} href={link("objects", name)} aria-current={name === chosen ? "page" : undefined}>
                {name === ACTIONS ? "Actions" : name}
              </a>
            ))}
          </nav>
        )}
        {!names.includes(chosen) ? (
          <div className="card">{absent}</div>
        ) : chosen === ACTIONS ? (
          <Actions />
        ) : (
          <ObjectView key={chosen} name={chosen} kind={objects[chosen]} />
        )}
      </>
    );
  };
  return <Loaded query={query}>{content}</Loaded>;
}

function RuleLinks({ title, rules, instance }: { title: string; rules: string[]; instance: string }) {
  return (
    <div className="row wrap">
      <span className="quiet">{title}</span>
      {rules.map((rule) => (
        <a key={rule} href={storyLink(rule, instance)}>
          {rule}
        </a>
      ))}
      {!rules.length && "no rule"}
    </div>
  );
}

function ObjectView({ name, kind }: { name: string; kind: DeployedObject }) {
  const [typed, setTyped] = useState("");
  const [picked, pick] = useState<string>();
  const key = useSettled(typed.trim(), 400) || undefined;
  const query = useApi<Instances>(withQuery("instances", { object: name, key }), { every: 5000 });
  const first = query.data?.newest[0];
  // One that was deleted still has a history.
  const chosen = key ?? picked ?? (first && keyText(first.key));
  const parts = kind.key.map((part) => part.name).join(",");
  return (
    <div className="split even">
      <div className="card scrolling">
        {parts && (
          <div className="row padded">
            <input
              type="search"
              className="grow"
              aria-label="Key"
              placeholder={`Find by ${parts}`}
              value={typed}
              onChange={({ target }) => setTyped(target.value)}
            />
            <span className="quiet">{query.data && count(query.data.total, "instance")}</span>
          </div>
        )}
        <Loaded query={query}>
          {({ newest }) =>
            newest.length ? (
              <table>
                <thead>
                  <tr>
                    <th>{parts || "Instance"}</th>
                    <th>Now</th>
                    <th>Updated</th>
                  </tr>
                </thead>
                <tbody>
                  {newest.map((instance) => (
                    <tr
                      key={keyText(instance.key)}
                      className="openable"
                      aria-current={keyText(instance.key) === chosen}
                      onClick={() => pick(keyText(instance.key))}
                    >
                      <td>
                        <button className="add">{keyText(instance.key) || name}</button>
                      </td>
                      <td>
                        <Attributes data={instance.values ?? {}} />
                      </td>
                      <td>
                        <time>{moment(instance.time)}</time>
                      </td>
                    </tr>
                  ))}
                </tbody>
              </table>
            ) : (
              <Empty title={key ? `${name} has no instance ${key}` : `${name} has no instance at present`} />
            )
          }
        </Loaded>
      </div>
      {chosen !== undefined && (
        <aside className="card scrolling stack" aria-label="History">
          <h2>History of {chosen || name}</h2>
          <RuleLinks title="Updated by" rules={kind.updaters} instance={chosen} />
          <RuleLinks title="Read by" rules={kind.readers} instance={chosen} />
          {chosen && <a href={link("sessions", "", chosen.split(",")[0])}>Find its events</a>}
          {kind.history ? (
            <History key={chosen} name={name} instance={chosen} kind={kind} />
          ) : (
            <Notice>{`${name} keeps only its present value. Give it \`history: true\` to plot it.`}</Notice>
          )}
        </aside>
      )}
    </div>
  );
}

function History({ name, instance, kind }: { name: string; instance: string; kind: ObjectKind }) {
  const query = useApi<Instances>(withQuery("history", { object: name, key: instance }), { every: 5000 });
  const numbers = kind.attributes.filter((attribute) => /^(int|long|float|double|decimal)/.test(attribute.type));
  const plotted = (value: unknown) => (value === null || !Number.isFinite(Number(value)) ? null : Number(value));
  return (
    <Loaded query={query}>
      {({ total, newest }) => (
        <>
          {numbers.map(({ name }) => (
            <Plot
              key={name}
              label={name}
              points={newest.map(({ time, values }) => ({ time, value: plotted(values?.[name] ?? null) }))}
            />
          ))}
          <details open={!numbers.length}>
            <summary>
              {total > newest.length
                ? `The last ${newest.length} of ${count(total, "update")}`
                : count(total, "update")}
            </summary>
            {newest.toReversed().map(({ time, values }, n) => (
              <div key={n}>
                <time className="quiet">{moment(time)}</time> {values ? <Attributes data={values} /> : "deleted"}
              </div>
            ))}
          </details>
        </>
      )}
    </Loaded>
  );
}

const TONES = { running: "warning", succeeded: "good", failed: "error", unknown: "" };
const flattened = (run: ActionRun, depth = 0): [ActionRun, number][] => [
  [run, depth],
  ...run.steps.flatMap((step) => flattened(step, depth + 1)),
];

function Actions() {
  const [since, sinceControl] = useSince();
  const query = useApi<ActionRun[]>(withQuery("actions", { since }));
  return (
    <>
      <div className="row">
        {sinceControl}
        <button disabled={query.isFetching} onClick={() => query.refetch()}>
          Look again
        </button>
      </div>
      <div className="card rows scrolling">
        <Loaded query={query} waiting="Replaying the past…">
          {(runs) =>
            runs.length ? (
              runs.map((run) => <RunTimeline key={run.instance} run={run} />)
            ) : (
              <Empty title="No action has run in that time" />
            )
          }
        </Loaded>
      </div>
    </>
  );
}

function RunTimeline({ run }: { run: ActionRun }) {
  const rows = flattened(run);
  const offset = (time: string) => secondsBetween(run.requested, time);
  const latest = Math.max(...rows.map(([step]) => offset(step.ended ?? step.initiated ?? step.requested)));
  const isOpen = rows.some(([step]) => step.state === "running");
  const span = (latest || 1) * (isOpen ? 1.2 : 1);
  const bar = (from: string, to: string | null, className: string): ReactNode => {
    const [start, end] = [offset(from), to ? offset(to) : span];
    return (
      <span
        className={`bar ${className}`}
        style={{ left: `${(100 * start) / span}%`, width: `${(100 * (end - start)) / span}%` }}
      />
    );
  };
  return (
    <section className="stack tight" aria-label={run.action || "An unnamed action"}>
      <div>
        <b>{run.action || "An unnamed action"}</b> <Attributes data={run.inputs} />{" "}
        <time className="quiet">{moment(run.requested)}</time>
      </div>
      {rows
        .filter(([step]) => step.state !== "unknown")
        .map(([step, depth]) => (
          <div key={step.instance} className="gantt">
            <span style={{ paddingLeft: 16 * depth }} title={step.instance}>
              {depth > 0 && <span className="quiet">{step.instance.split(".").at(-1)}: </span>}
              {step.action}
            </span>
            <span className="track">
              {step.initiated !== step.requested && bar(step.requested, step.initiated ?? step.ended, "waits")}
              {step.initiated && bar(step.initiated, step.ended, TONES[step.state])}
            </span>
            <span>
              <span className={`badge ${TONES[step.state]}`}>{step.state}</span>{" "}
              <small>
                from +{duration(offset(step.requested))}
                {step.ended && ` for ${duration(secondsBetween(step.requested, step.ended))}`}
                {step.reason && <Words text={`: ${step.reason}`} />}
              </small>
            </span>
          </div>
        ))}
    </section>
  );
}
