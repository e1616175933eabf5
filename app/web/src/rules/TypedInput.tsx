import { type InputHTMLAttributes, useState } from "react";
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

/** A browser's own field for numbers drops what it cannot read, and so makes 1250 of `12,50`. */
function whyNoNumber(text: string, isWhole: boolean): string {
  if (!text.trim() || (isWhole ? /^[-+]?\d+$/ : /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i).test(text.trim()))
    return Number.isFinite(+text) ? "" : "This number is too large.";
  if (isWhole) return "Write a whole number, in digits alone.";
  return /^[-+\d.\s]*,[\d.,\s]*$/.test(text) ? "Write a point before decimals, and no comma." : "Write a number.";
}

/** What cannot be read stays in the draft as it was typed, so that `check` refuses it too. */
function Checked({ trouble, ...rest }: { trouble: string } & InputHTMLAttributes<HTMLInputElement>) {
  return (
    <>
      <input {...rest} aria-invalid={!!trouble} />
      {trouble && (
        <small className="error" role="alert">
          {trouble}
        </small>
      )}
    </>
  );
}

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
      width: `calc(${Math.max(shown.length || empty.length, 3)}ch + 22px)`,
    },
  });
  const set = (typed: string) => onChange(unlessEmpty(typed));
  const [amountTyped, setAmountTyped] = useState<string>();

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
  const isSplit = text === amountTyped || DURATION.test(text || asText(field.default) || "m");
  if (type === "duration" && !placeholder && isSplit) {
    const typing = (typed: string) => {
      setAmountTyped(typed);
      set(typed);
    };
    return <DurationInput field={field} text={text} fitting={fitting} onChange={typing} />;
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
        {...fitting(typeof value === "object" ? JSON.stringify(value) : text, '{"name": "value"}')}
        parse={fromJson}
        onChange={onChange}
      />
    );
  }
  const isDate = type === "date" && !placeholder;
  const props = fitting(text);
  return (
    <Checked
      {...props}
      style={isDate ? undefined : props.style}
      type={isDate ? "date" : "text"}
      title={type}
      trouble={NUMBER.test(type) ? whyNoNumber(text, /int|long/.test(type)) : ""}
      onChange={({ target }) => set(NUMBER.test(type) ? target.value.trimStart() : target.value)}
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
  const [, amount = "", unit = idleUnit] = /^(.*?)(ms|[smhdw])$/.exec(text) ?? [];
  return (
    <span className="row">
      <Checked
        {...fitting(amount, usualAmount || field.name)}
        trouble={whyNoNumber(amount, false)}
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
      onChange(text);
      setBroken(true);
    }
  };
  return (
    <Checked
      {...rest}
      trouble={isBroken ? "This is not JSON." : ""}
      value={typed ?? value}
      onChange={({ target }) => type(target.value)}
      onBlur={() => isBroken || setTyped(undefined)}
    />
  );
}
