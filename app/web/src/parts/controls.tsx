import { ChevronLeft, type LucideIcon, X } from "lucide-react";
import { type ButtonHTMLAttributes, type ReactNode, useEffect, useId, useRef, useState } from "react";
import type { Mapping } from "../types";
import { inOneLine, put } from "../values";

type ButtonProps = ButtonHTMLAttributes<HTMLButtonElement>;

export function IconButton({ icon: Icon, label, ...rest }: { icon: LucideIcon; label: string } & ButtonProps) {
  return (
    <button type="button" className="icon" aria-label={label} title={label} {...rest}>
      <Icon size={16} aria-hidden />
    </button>
  );
}

interface SwitchProps {
  label: string;
  on: boolean;
  onChange: (on: boolean) => void;
  disabled?: boolean;
  /** Read out, but not shown. */
  bare?: boolean;
}

export function Switch({ label, on, onChange, disabled, bare }: SwitchProps) {
  return (
    <label className="switch">
      <input
        type="checkbox"
        role="switch"
        aria-label={label}
        checked={on}
        disabled={disabled}
        onChange={(event) => onChange(event.target.checked)}
      />
      {!bare && label}
    </label>
  );
}

export type Option = string | [value: string, shown: string];

function Options({ options }: { options: Option[] }) {
  return options.map((option) => {
    const [value, shown] = typeof option === "string" ? [option, option] : option;
    return (
      <option key={value} value={value}>
        {shown}
      </option>
    );
  });
}

interface SelectProps {
  label: string;
  value: string;
  options: Option[];
  onChange: (value: string) => void;
  /** What the empty value is called, if it may be chosen. */
  none?: string;
}

export function Select({ label, value, options, onChange, none }: SelectProps) {
  const isListed = options.some((option) => (typeof option === "string" ? option : option[0]) === value);
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.target.value)}>
      {(none || (!value && !isListed)) && <option value="">{none ?? "Choose…"}</option>}
      <Options options={value && !isListed ? [value, ...options] : options} />
    </select>
  );
}

interface PickerProps {
  label: string;
  /** In place of the label, where there is little room. */
  shown?: string;
  groups: Record<string, Option[]>;
  onPick: (value: string) => void;
}

/** A menu of things to add. It is the browser's own, so it works by keyboard and by touch. */
export function Picker({ label, shown, groups, onPick }: PickerProps) {
  return (
    <select
      className="picker"
      aria-label={label}
      title={label}
      value=""
      onChange={(event) => onPick(event.target.value)}
      onKeyDown={(event) => {
        // On a closed list, these keys would each pick an item at once.
        const picks = /^(Arrow.*|Page.*|Home|End|\S)$/.test(event.key) && !(event.ctrlKey || event.metaKey);
        if (!picks || event.target !== event.currentTarget) return;
        event.preventDefault();
        event.currentTarget.showPicker?.();
      }}
    >
      <option value="" hidden>
        {shown ?? `+ ${label}`}
      </option>
      {Object.entries(groups)
        .filter(([, options]) => options.length)
        .map(([name, options]) => (
          <optgroup key={name} label={name}>
            <Options options={options} />
          </optgroup>
        ))}
    </select>
  );
}

/** Values that were given for something that is no longer there. No field shows them, so this lets them be removed. */
export function Leftovers({
  given,
  known,
  onChange,
}: {
  given: Mapping;
  known: string[];
  onChange: (left: Mapping) => void;
}) {
  return Object.keys(given)
    .filter((name) => !known.includes(name))
    .map((name) => (
      <span key={name} className="chip error leftover" title="Nothing takes this value any more">
        {name}: {inOneLine(given[name])}
        <IconButton
          icon={X}
          label={`Remove the value of ${name}`}
          onClick={() => onChange(put(given, name, undefined))}
        />
      </span>
    ));
}

/** A label above a control that names itself. */
export function Labelled({ label, help, children }: { label: string; help?: string; children: ReactNode }) {
  return (
    <div className="field">
      <span>{label}</span>
      {children}
      {help && <small>{help}</small>}
    </div>
  );
}

const RESERVED = ["and", "or", "not", "in", "if", "then", "else", "for", "true", "false", "null"];

export function whyNotAName(name: string, taken: string[], dashes = false): string {
  if (RESERVED.includes(name.toLowerCase())) return "Expressions use this word for something else.";
  if (taken.includes(name)) return "This name is taken.";
  if (dashes) return /^[\p{L}_][\p{L}\d_-]*$/u.test(name) ? "" : "Use letters, digits, - and _, with a letter first.";
  return /^[\p{L}_][\p{L}\d_]*$/u.test(name) ? "" : "Use letters, digits and _, with a letter first.";
}

interface NameProps {
  label: string;
  name: string;
  taken: string[];
  onRename: (name: string) => void;
}

/** Renames on Enter or on leaving, since a half-typed name may be another's. */
export function NameInput({ label, name, taken, onRename }: NameProps) {
  const [typed, setTyped] = useState(name);
  useEffect(() => setTyped(name), [name]);
  const trouble = typed === name ? "" : whyNotAName(typed, taken);
  const asked = useRef(name); // Enter and then leaving ask once, though the answer takes a while
  const finish = () => {
    if (trouble || typed === name) setTyped(name);
    else if (asked.current !== typed) onRename(typed);
    asked.current = typed;
  };
  return (
    <div className="name-input">
      <input
        aria-label={label}
        aria-invalid={!!trouble}
        value={typed}
        spellCheck={false}
        onChange={(event) => {
          asked.current = name;
          setTyped(event.target.value);
        }}
        onBlur={finish}
        onKeyDown={(event) => event.key === "Enter" && !trouble && finish()}
      />
      {trouble && <small className="error">{trouble}</small>}
    </div>
  );
}

interface DialogProps {
  title: string;
  onClose: () => void;
  onSubmit?: () => void;
  buttons?: ReactNode;
  wide?: boolean;
  children: ReactNode;
}

export function Dialog({ title, onClose, onSubmit, buttons, wide, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    element.current?.showModal();
    element.current?.querySelector<HTMLElement>("[data-first]")?.focus();
    return () => opener?.focus();
  }, []);
  return (
    <dialog ref={element} className={wide ? "wide" : ""} aria-labelledby={id} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit?.();
        }}
      >
        <header>
          <h2 id={id}>{title}</h2>
          <IconButton icon={X} label="Close" onClick={onClose} />
        </header>
        <div className="stack">{children}</div>
        {buttons && <footer>{buttons}</footer>}
      </form>
    </dialog>
  );
}

interface HeadingProps {
  title: string;
  about?: ReactNode;
  back?: [href: string, title: string];
  children?: ReactNode;
}

export function Heading({ title, about, back, children }: HeadingProps) {
  return (
    <header className="heading">
      {back && (
        <a className="button icon" href={back[0]} aria-label={`Back to ${back[1]}`} title={`Back to ${back[1]}`}>
          <ChevronLeft size={18} aria-hidden />
        </a>
      )}
      <div>
        <h1>{title}</h1>
        {about && <p className="quiet">{about}</p>}
      </div>
      {children}
    </header>
  );
}
