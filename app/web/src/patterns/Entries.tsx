import { X } from "lucide-react";
import type { ReactNode } from "react";
import { IconButton, NameInput } from "../parts/controls";
import type { Mapping, Value } from "../types";
import { put } from "../values";

interface Props {
  noun: string;
  entries: Mapping;
  onChange: (entries: Mapping) => void;
  onRename: (from: string, to: string) => void;
  children: (name: string, value: Value) => ReactNode;
}

/** A mapping whose names the user chooses: outputs, cases, a join's events, inputs. */
export function Entries({ noun, entries, onChange, onRename, children }: Props) {
  return Object.entries(entries).map(([name, value], n) => (
    <div key={n} className="entry">
      <NameInput
        label={`Name of the ${noun} ${name}`}
        name={name}
        taken={Object.keys(entries)}
        onRename={(to) => onRename(name, to)}
      />
      <div className="entry-value">{children(name, value)}</div>
      <IconButton
        icon={X}
        label={`Remove the ${noun} ${name}`}
        onClick={() => onChange(put(entries, name, undefined))}
      />
    </div>
  ));
}
