import { useState } from "react";
import { useApi } from "../api";
import { count } from "../format";
import { Loaded } from "./states";

interface Worker {
  host: string;
  node: string;
  /** By role. */
  tasks: Record<string, number[]>;
  /** By role and task: the changelog's offsets that it has yet to read. */
  standbys: Record<string, Record<string, number>>;
}

/** The tasks that no other worker stands by for, as "rules 2". */
const withoutStandby = (workers: Worker[]) =>
  workers.flatMap(({ tasks }) =>
    Object.entries(tasks).flatMap(([role, numbers]) =>
      numbers.flatMap((task) =>
        workers.some(({ standbys }) => task in (standbys[role] ?? {})) ? [] : `${role} ${task}`,
      ),
    ),
  );

/** It asks only while it is open, since that takes several requests to Kafka. */
export function Workers() {
  const [isOpen, setOpen] = useState(false);
  const query = useApi<Worker[]>("workers", { enabled: isOpen, every: 5000 });
  return (
    <details className="workers" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Workers and standbys</summary>
      <Loaded query={query}>
        {(workers) => (
          <div className="stack tight">
            <div className="card scrolling">
              <table aria-label="Workers">
                <thead>
                  <tr>
                    <th>Worker</th>
                    <th>Role</th>
                    <th>Runs</th>
                    <th>Stands by for</th>
                  </tr>
                </thead>
                <tbody>{workers.flatMap(rowsOf)}</tbody>
              </table>
            </div>
            {!workers.length && <p className="quiet">No worker is running.</p>}
            {withoutStandby(workers).length > 0 && (
              <p className="quiet">These tasks have no standby: {withoutStandby(workers).join(", ")}.</p>
            )}
          </div>
        )}
      </Loaded>
    </details>
  );
}

/** A bare 0 would read as a count. */
const named = (tasks: (number | string)[]) =>
  tasks.length ? `task${tasks.length > 1 ? "s" : ""} ${tasks.join(", ")}` : "none";

const rowsOf = ({ host, node, tasks, standbys }: Worker, number: number) =>
  Object.entries(tasks).map(([role, numbers], n) => (
    <tr key={`${number} ${role}`}>
      <td>{n === 0 && [...new Set([host, node])].filter(Boolean).join(" on ")}</td>
      <td>{role}</td>
      <td>{named(numbers)}</td>
      <td>
        {named(
          Object.entries(standbys[role] ?? {}).map(([task, lag]) =>
            lag ? `${task} (${count(lag, "offset")} behind)` : task,
          ),
        )}
      </td>
    </tr>
  ));
