import { useState } from "react";
import { Select } from "../parts/controls";
import type { Field, Value } from "../types";
import { asList, asText, inOneLine, isMapping, unlessEmpty } from "../values";

interface Props {
  field: Field;
  value: Value | undefined;
  placeholder?: string;
  onChange: (value: Value | undefined) => void;
}

const UNITS: [string, string][] = [
  ["ms", "milliseconds"],
  ["s", "seconds"],
  ["m", "minutes"],
  ["h", "hours"],
  ["d", "days"],
  ["w", "weeks"],
];
const DURATION = /^(\d*\.?\d*)(ms|[smhdw])$/;
const NUMBER = /^(int|long|float|double|decimal)/;

/** The field that suits a type. It shows the default, and gives undefined, while it is empty. */
export function TypedInput({ field, value, placeholder, onChange }: Props) {
  const { name, type, choices } = field;
  const text = asText(value);
  const hint =
    placeholder ?? (field.default === undefined ? (field.required ? name : "optional") : inOneLine(field.default));
  const fitting = (shown: string, empty = hint) => ({
    "aria-label": name,
    placeholder: empty,
    value: shown,
    style: {
      width: `calc(${Math.max(shown.length || empty.length, 3)}ch + ${NUMBER.test(type) || type === "duration" ? 34 : 22}px)`,
    },
  });
  const set = (typed: string) => onChange(unlessEmpty(typed));

  if (type === "boolean" || choices?.length) {
    const options: [string, string][] | string[] = choices?.length
      ? choices
      : [
          ["true", "yes"],
          ["false", "no"],
        ];
    return (
      <Select
        label={name}
        value={text}
        none={field.required && !placeholder ? undefined : `(${hint})`}
        options={options}
        onChange={set}
      />
    );
  }
  if (type === "duration" && !placeholder && DURATION.test(text || asText(field.default) || "m")) {
    return <DurationInput field={field} text={text} fitting={fitting} onChange={set} />;
  }
  if (type.startsWith("list") && asList(value).every((item) => typeof item === "string")) {
    return (
      <Parsed
        {...fitting(asList(value).join(", "), "a, b, …")}
        parse={(typed) => typed.split(",").flatMap((item) => item.trim() || [])}
        onChange={onChange}
      />
    );
  }
  if (typeof value === "object" || type.startsWith("map") || field.fields?.length) {
    return (
      <Parsed
        {...fitting(value === undefined ? "" : JSON.stringify(value), '{"name": "value"}')}
        parse={fromJson}
        onChange={onChange}
      />
    );
  }
  const isNumber = NUMBER.test(type) && !Number.isNaN(+text);
  const kind = isNumber ? "number" : type === "date" && !placeholder ? "date" : "text";
  const props = fitting(text);
  return (
    <input
      {...props}
      style={kind === "date" ? undefined : props.style}
      type={kind}
      step={/int|long/.test(type) ? 1 : "any"}
      title={type}
      onChange={({ target }) => set(target.value)}
    />
  );
}

interface DurationProps {
  field: Field;
  text: string;
  fitting: (shown: string, empty?: string) => object;
  onChange: (text: string) => void;
}

function DurationInput({ field, text, fitting, onChange }: DurationProps) {
  const [, usualAmount = "", usualUnit = "m"] = DURATION.exec(asText(field.default)) ?? [];
  const [idleUnit, setIdleUnit] = useState(usualUnit);
  const [, amount = "", unit = idleUnit] = DURATION.exec(text) ?? [];
  return (
    <span className="row">
      <input
        {...fitting(amount, usualAmount || field.name)}
        type="number"
        min={0}
        step="any"
        onChange={({ target }) => onChange(target.value && target.value + unit)}
      />
      <Select
        label={`Unit of ${field.name}`}
        value={unit}
        options={UNITS}
        onChange={(other) => {
          setIdleUnit(other);
          if (amount || usualAmount) onChange((amount || usualAmount) + other);
        }}
      />
    </span>
  );
}

function fromJson(typed: string): Value {
  const asValue = (plain: unknown): Value =>
    Array.isArray(plain)
      ? plain.map(asValue)
      : isMapping(plain)
        ? Object.fromEntries(Object.entries(plain).map(([key, inner]) => [key, asValue(inner)]))
        : String(plain);
  return asValue(JSON.parse(typed));
}

interface ParsedProps {
  value: string;
  parse: (typed: string) => Value;
  onChange: (value: Value | undefined) => void;
}

/** Keeps what is being typed, which may not yet be a whole value. */
function Parsed({ value, parse, onChange, ...rest }: ParsedProps) {
  const [typed, setTyped] = useState<string>();
  const [isBroken, setBroken] = useState(false);
  const type = (text: string) => {
    setTyped(text);
    try {
      onChange(text ? parse(text) : undefined);
      setBroken(false);
    } catch {
      setBroken(true);
    }
  };
  return (
    <input
      {...rest}
      aria-invalid={isBroken}
      value={typed ?? value}
      onChange={({ target }) => type(target.value)}
      onBlur={() => isBroken || setTyped(undefined)}
    />
  );
}
