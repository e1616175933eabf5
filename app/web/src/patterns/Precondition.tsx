// The keyboard's way to wire nodes, and the only way to nest `all`, `any` and `one`.

import { X } from "lucide-react";
import { IconButton, Picker, Select } from "../parts/controls";
import type { Value } from "../types";
import { asList, isMapping, unlessEmpty } from "../values";
import { type Inlet, withPort } from "./wiring";

interface Props {
  inlet: Inlet;
  value: Value | undefined;
  ports: string[];
  onChange: (value: Value | undefined) => void;
}

const GROUP = "{";

export function Precondition({ inlet, value, ports, onChange }: Props) {
  const [word, inner] = isMapping(value) ? (Object.entries(value)[0] ?? []) : [undefined, value];
  const parts = asList(inner);
  const replace = (at: number, part: Value | undefined) => {
    const left = parts.flatMap((other, n) => (n === at ? (part ?? []) : [other]));
    onChange(!word ? unlessEmpty(left) : left.length > 1 || part ? { [word]: left } : left[0]);
  };
  const add = (picked: string) => {
    if (!picked.startsWith(GROUP)) onChange(withPort(value, inlet, picked));
    else onChange({ [word ?? "all"]: [...parts, { [word === "any" ? "all" : "any"]: [picked.slice(1)] }] });
  };
  const free = ports.filter((port) => !parts.includes(port));
  const mayNest = inlet !== "unless" && parts.length > 0;
  return (
    <div className={word ? "precondition group" : "precondition"}>
      {word && (
        <Select
          label={`How the ports of ${inlet} combine`}
          value={word}
          options={[
            ["all", "all of"],
            ["any", "any of"],
            ["one", "exactly one of"],
          ]}
          onChange={(other) => onChange({ [other]: parts })}
        />
      )}
      {parts.map((part, n) =>
        typeof part === "string" ? (
          <span key={n} className="chip">
            {part}
            <IconButton icon={X} label={`Remove ${part} from ${inlet}`} onClick={() => replace(n, undefined)} />
          </span>
        ) : (
          <Precondition key={n} inlet={inlet} value={part} ports={ports} onChange={(changed) => replace(n, changed)} />
        ),
      )}
      {free.length > 0 && (
        <Picker
          label={`Add a port to ${inlet}`}
          shown="+ Port"
          groups={{ Ports: free, "A new group": mayNest ? free.map((port) => [GROUP + port, `(${port}, …)`]) : [] }}
          onPick={add}
        />
      )}
      {!free.length && !parts.length && <span className="quiet">Add another node first.</span>}
    </div>
  );
}
